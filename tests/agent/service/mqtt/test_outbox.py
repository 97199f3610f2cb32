"""What the real agent repeats, and when."""

from rig.gateway import ALARM, SENSOR, Head, gateway, patched

NO_ROUNDS = """
import firedamp.service.mqtt.outbox as outbox
outbox.REPEAT_SECONDS = outbox.ECHO_SECONDS = 3600
outbox.RECOUNT_SECONDS = 0.2
"""


def test_gas_that_returns_during_a_hold_is_told_without_waiting_for_a_round(tmp_path, mosquitto):
    with gateway(tmp_path, mosquitto, SENSOR, command=patched(NO_ROUNDS), trial=True):
        head = Head(mosquitto.client("firedamp/#"))
        head.send(*[1.2, 0.3] * 6)
        held = head.client.wait_for(ALARM, held=True)
        head.send(3.5)
        assert head.client.wait_for(ALARM, peak=3.5, id=held["id"])["crossings"] > 0
