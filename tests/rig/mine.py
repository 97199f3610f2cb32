"""Brokers that run the configs of deploy/mosquitto, the link between them, and whole faces."""

import getpass
import shutil
import socket
import subprocess
import threading
from contextlib import suppress

import yaml

from rig.agent import FIREDAMP, Agent
from rig.broker import Mosquitto
from rig.needs import ROOT, tool
from rig.waiting import free_port
from rig.watch import Watch

SHIPPED = ROOT / "deploy/mosquitto"


def login(user):
    return user, f"password of {user}"


class ShippedBroker(Mosquitto):
    """Laid out as on Debian. Only paths, addresses, names and the wait to reconnect differ."""

    def __init__(self, folder, role, users):
        super().__init__(folder)
        (folder / "conf.d").mkdir()
        self.config.write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {folder}/\n"
            f"include_dir {folder}/conf.d\n"
        )
        (folder / f"{role}.acl").write_text((SHIPPED / f"{role}.acl").read_text())
        (folder / "passwords").write_text("".join(":".join(login(u)) + "\n" for u in users))
        subprocess.run([tool("mosquitto_passwd"), "-U", folder / "passwords"], check=True)

    def add(self, name, changes, text=None):
        text = text or (SHIPPED / name).read_text()
        for old, new in changes.items():
            assert old in text
            text = text.replace(old, new)
        (self.folder / "conf.d" / name).write_text(text.replace("/etc/mosquitto", str(self.folder)))

    def as_user(self, user, *filters, **options):
        return self.client(*filters, login=login(user), **options)


class Surface(ShippedBroker):
    def __init__(self, folder, *gateways):
        super().__init__(folder, "surface", ["watch", "control-room", *gateways])
        self.tls_port, self.certificate = free_port(), folder / "certs/surface.crt"
        self.certificate.parent.mkdir()
        request = "req -x509 -nodes -days 36500 -newkey rsa:2048 -subj /CN=surface -addext"
        files = ["-out", self.certificate, "-keyout", self.certificate.with_suffix(".key")]
        subprocess.run(
            [tool("openssl"), *request.split(), "subjectAltName=IP:127.0.0.1", *files],
            check=True,
            capture_output=True,
        )
        listeners = {"8883": f"{self.tls_port} 127.0.0.1", "1883 ": f"{self.port} "}
        self.add("surface.conf", {f"listener {a}": f"listener {b}" for a, b in listeners.items()})

    def watch(self, folder):
        """As the compose file starts it, with only its paths and addresses changed."""
        folder.mkdir()
        shutil.copy(self.certificate, folder)
        for name in "watch", "operator":
            (folder / f"{name}.password").write_text(login(name)[1] + "\n")
        services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
        given = dict(each.split("=") for each in services["watch"]["command"][1:])
        del given["--listen"], given["--state-dir"]
        for old, new in ("${SURFACE:-}", "127.0.0.1"), ("/etc/firedamp", str(folder)):
            given = {option: value.replace(old, new) for option, value in given.items()}
        url = given.pop("--url").replace(":8883", f":{self.tls_port}")
        return Watch(folder, url, *map("=".join, given.items()))


class Gateway(ShippedBroker):
    def __init__(self, folder):
        super().__init__(folder, "gateway", ["agent", "sensors", "viewer"])
        self.add("gateway.conf", {"listener 1883": f"listener {self.port} 127.0.0.1"})

    def bridge(self, name, link):
        changes = {
            "restart_timeout 5 15": "restart_timeout 1 1",
            "/etc/mosquitto/ca_certificates/surface.crt": str(link.surface.certificate),
        }
        command = ["sh", SHIPPED / "bridge.sh", name, f"127.0.0.1:{link.port}"]
        text = subprocess.check_output(command, input=login(name)[1], text=True)
        self.add("bridge.conf", changes, text)
        return self


class Link:
    """A cable to the surface. Cut, it swallows what is sent and takes no new connection."""

    def __init__(self, surface):
        self.surface, self.port = surface, free_port()
        self._ends = []
        self.restore()

    def cut(self):
        self._whole = False
        self._hang_up(self._listener)
        self._listener.close()

    def hang_up(self):
        """Both brokers learn that the connection is gone, as by a keepalive."""
        self._hang_up(*self._ends)

    def restore(self):
        self.hang_up()  # connections from before have lost bytes
        self._whole, self._listener = True, socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, args=[self._listener], daemon=True).start()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                near, _ = listener.accept()
                far = socket.create_connection(("127.0.0.1", self.surface.tls_port))
                self._ends += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                if self._whole:
                    sink.sendall(data)
        if self._whole:
            self._hang_up(source, sink)

    def _hang_up(self, *ends):
        for end in ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._hang_up(self._listener, *self._ends)
        for end in (self._listener, *self._ends):
            end.close()


class BridgedFace:
    """A real agent with its own broker, and a link to the surface. `stack` stops them all."""

    def __init__(self, stack, folder, name, surface, config, command=FIREDAMP, *, trial=False):
        self.name, self.link = name, stack.enter_context(Link(surface))
        self.broker = stack.enter_context(Gateway(folder / "broker").bridge(name, self.link))
        user, password = login("agent")
        env = {"FIREDAMP_MQTT__USERNAME": user, "FIREDAMP_MQTT__PASSWORD": password}
        self.agent = stack.enter_context(
            Agent(folder, self.broker.url, config, name, command, env, trial=trial)
        )
        self.sensors = self.broker.as_user("sensors")
        self.viewer = self.broker.as_user("viewer", "firedamp/#")
