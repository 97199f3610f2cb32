"""`firedamp watch`, as a process or in this one, and a stand-in for a gateway's messages."""

import http.client
import json
import subprocess
import time
from urllib.parse import urlencode

from firedamp.config.service import HttpConfig
from firedamp.messages import Alarm, topic_of
from firedamp.surface.access import Access
from firedamp.surface.desk import Desk
from firedamp.surface.routes import start_http
from firedamp.units import format_time
from rig.agent import FIREDAMP, Agent
from rig.waiting import free_port

T0 = 1_773_410_520.0
"""2026-03-13T14:02:00Z"""


class Sender:
    """Says what a gateway would. `publish` takes a topic and a payload."""

    def __init__(self, name, publish, clock=time.time):
        self.name, self._publish, self._clock = name, publish, clock
        self.alarms = {}

    def send(self, levels, lifetime=90, **keys):
        now = self._clock()
        message = {"schema": 1, "time": format_time(now), "expires": format_time(now + lifetime)}
        self._publish(f"firedamp/{self.name}/{topic_of(*levels)}", json.dumps(message | keys))
        return message | keys

    def status(self, state="online", **keys):
        self.send(["status"], gateway=self.name, state=state, version="0.1.0", **keys)
        return self

    def alarm(self, sensor, state, value=0.4, limit="cut", **keys):
        """A change, with only the keys of the first release unless given more. Returns its id."""
        number = self.alarms.get((sensor, limit), {}).get("id", 0) + 1
        first = {"sensor": sensor, "limit": limit, "id": number, "state": state, "value": value}
        first |= {"threshold": 1.0, "side": "high", "maintenance": False, "reason": None}
        sent = self.send(["alarm", sensor, limit], **first | {"forecast": None} | keys)
        self.alarms[sensor, limit] = sent
        return sent["id"]

    def repeat(self):
        for names, alarm in self.alarms.items():
            self.send(["alarm", *names], **{k: v for k, v in alarm.items() if k != "expires"})
        return self.status()

    def reading(self, sensor, value, **keys):
        usual = {"sensor": sensor, "unit": "%", "value": value, "min": value, "max": value}
        self.send(["reading", sensor], **usual | keys)

    def forecast(self, sensor, last, end, probability=0.0, earliest=None):
        """Ten minutes in a straight line."""
        mean = [round(last + (end - last) * (k + 1) / 20, 4) for k in range(20)]
        chance = {"name": "cut", "threshold": 1.0, "probability": probability, "seconds": None}
        self.send(
            ["forecast", sensor],
            **{"name": sensor, "sensor": sensor, "status": "ok", "unit": "%", "model": "online"},
            **{"origin": format_time(self._clock()), "step_seconds": 30, "last": last},
            mean=mean,
            lower=[round(each - 0.03 * (k + 1) ** 0.5, 4) for k, each in enumerate(mean)],
            upper=[round(each + 0.04 * (k + 1) ** 0.5, 4) for k, each in enumerate(mean)],
            coverage=0.9,
            limits=[chance | {"earliest_seconds": earliest}],
        )


class _Asked:
    port: int

    @property
    def page(self):
        return f"http://127.0.0.1:{self.port}/"

    def request(self, path, body=None, **headers):
        """(status, text). With a body it is a POST, as the page sends it."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {"Content-Type": "application/json"} | {
            name.replace("_", "-"): value for name, value in headers.items()
        }
        try:
            sent = json.dumps(body) if isinstance(body, dict) else body
            connection.request("POST" if body else "GET", path, sent, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def board(self, face=""):
        return json.loads(self.request(f"/mine.json?face={face}")[1])

    def events(self, **query):
        return json.loads(self.request(f"/events.json?{urlencode(query)}")[1])["episodes"]

    def history(self, face, sensor, hours=1):
        query = urlencode({"face": face, "sensor": sensor, "hours": hours})
        return json.loads(self.request(f"/history.json?{query}")[1])

    def sounding(self):
        """(sensor, id) of each episode that waits to be acknowledged."""
        return [
            (each["sensor"], each["id"]) for each in self.board()["attention"] if each["sounds"]
        ]

    def states(self, face):
        """(state, contact, {sensor: the state of its last limit}), or None if it is not listed."""
        found = self.board()["faces"].get(face)
        alarms = found and {alarm["sensor"]: alarm["state"] for alarm in found["alarms"]}
        return found and (found["state"], found["contact"], alarms)

    def acknowledge(self, face, sensor, number, name="Li", **more):
        order = {"face": face, "sensor": sensor, "limit": "cut", "id": number, "name": name}
        return self.request("/acknowledge", order | more)


class ServedMine(_Asked):
    """With no broker, and a clock that moves only in `wait`."""

    def __init__(self, folder, access=None, now=T0, timezone=None):
        self.now, self.folder, self.port = now, folder, free_port()
        self._access, self._timezone = access or Access("127.0.0.1", None), timezone
        self.start()

    def start(self):
        self.desk = Desk(self.folder, self._timezone, clock=lambda: self.now)
        self.mine = self.desk.mine
        listen = HttpConfig(listen=f"127.0.0.1:{self.port}")
        self.server = start_http(listen, self.desk, self._access)
        self.mine.gain_broker(self.now)
        return self.wait(3)

    def stop(self):
        self.server.close()
        self.desk.close()

    def hear(self, topic, payload, retained=False):
        with self.desk.lock:
            self.mine.hear(topic, payload.encode(), self.now, retained)

    def face(self, name):
        return Sender(name, self.hear, lambda: self.now)

    def relay(self, drive, name="f7"):
        """Pass on a real engine's alarm changes since the last call, and then its repeats."""
        self.now = drive.wall_offset + drive.now
        self.face(name).status()
        for alarm in [*drive.messages, *drive.engine.current(self.now)]:
            if isinstance(alarm, Alarm):
                self.hear(f"firedamp/{name}/{alarm.topic}", json.dumps(alarm.payload()))
        drive.messages.clear()
        return self.wait(0)

    def wait(self, seconds):
        self.desk.turn()
        self.now += seconds
        self.desk.turn()
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Watch(Agent, _Asked):
    """The real command. It starts, stops and is asked as an `Agent` is."""

    def __init__(self, folder, url, *options):
        self.folder, self.port, self.process = folder, free_port(), None
        self._options = ["--url", url, "--listen", f"127.0.0.1:{self.port}", *map(str, options)]
        folder.mkdir(parents=True, exist_ok=True)

    def start(self, ready=True):
        with (self.folder / "agent.log").open("a") as log:
            command = [*FIREDAMP, "watch", "--state-dir", self.folder, *self._options]
            self.process = subprocess.Popen(command, stderr=log)
        if ready:
            self.wait_until_ready()
        return self
