"""A sealed area's card, on the gateway's page and on the mine's."""

import json

from playwright.sync_api import expect

from firedamp.service.mqtt.readings import Readings
from rig.browser import card, drawn
from rig.face import ServedFace

expect.set_options(timeout=60_000)
CONFIG = """
[sensors.ch4]
topic = "ch4"
unit = "%"
max_silence = "3h"
[sensors.o2]
topic = "o2"
unit = "%"
max_silence = "3h"
[derived.sealed]
kind = "explosibility"
inputs = { ch4 = "ch4", o2 = "o2" }
low_limits.explosive = 0
[sensors.shearer]
topic = "shearer"
[estimates.drum]
model = "drum.firedamp"
limits.hot = 50
"""


def test_both_pages_draw_the_triangle_weeks_of_slow_samples_and_an_estimate_once(served, page):
    with ServedFace(CONFIG) as face:
        readings = Readings()
        readings.follow(face.engine.sensors, 0)
        face.engine.observer, readings.mixture = readings.add, face.engine.mixture
        for ch4, o2 in (1, 20), (2, 19), (3, 18):
            face.read(ch4, after=3600, time=None).read(o2, after=0, sensor="o2", time=None)
        face.stream([100, 101] * 5, sensor="shearer", time=None)
        served.relay(face)
        readings.check(face.now)
        while readings.waiting:
            message, _ = readings.take(face.now, served.now)
            served.hear(f"firedamp/f7/{message.topic}", json.dumps(message.payload()))
        estimate = face.engine.estimates["drum"].message
        served.hear("firedamp/f7/estimate/drum", json.dumps(estimate.payload()))

        for address in face.url, served.wait(5).page + "#face=f7":
            page.goto(address)
            picture = card(page, "sealed").get_by_role("img", name="Coward's triangle")
            expect(picture).to_contain_text("lean")
            # 13 units are 1% of fuel, from 30. Methane burns from 5 to 15, with its nose at 5.9.
            corners, path = (
                sorted(round(float(point.split(",")[0])) for point in each.split())
                for each in (
                    picture.locator(part).first.get_attribute("points")
                    for part in (".explosive", "polyline")
                )
            )
            assert (corners, path) == ([95, 107, 225], [43, 56, 69])
            drawn(card(page, "ch4"))
            first, last = card(page, "ch4").locator(".plot").evaluate("({chart}) => chart.period")
            assert last - first > 14 * 86400
            expect(card(page, "drum")).to_have_count(1)
            expect(card(page, "drum")).to_contain_text("90% interval")
