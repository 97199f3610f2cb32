"""A real Alertmanager, started as the compose file starts it, and a receiver on loopback."""

import http.client
import json
import re
import subprocess
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from rig.needs import ROOT, tool
from rig.waiting import free_port, listening, wait_for

TOKEN = "the dispatcher's token"


class Alertmanager:
    """The shipped config with its example webhook turned on, and `group_interval` shortened.

    That stays as shipped if the receiver takes `seconds` to answer.
    """

    def __init__(self, folder, seconds=0):
        self.folder, self.port = folder, free_port()
        self.notifications = notifications = []

        class Receiver(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if self.headers["Authorization"] == f"Bearer {TOKEN}":
                    notifications.append(json.loads(body))
                time.sleep(seconds)
                self.send_response_only(200)
                self.end_headers()

        self._receiver = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
        text = (ROOT / "deploy/alertmanager/alertmanager.yml").read_text()
        config = yaml.safe_load(re.sub(r"(?m)^    # ", "    ", text))
        [hook] = config["receivers"][0]["webhook_configs"]
        hook["url"] = f"http://127.0.0.1:{self._receiver.server_port}/"
        if not seconds:
            config["route"]["group_interval"] = "1s"
        (folder / "secrets").mkdir(parents=True)
        (folder / "secrets/dispatch.token").write_text(TOKEN)
        (folder / "alertmanager.yml").write_text(yaml.safe_dump(config))

    def told(self, status="firing"):
        """(alert, face, sensor) of all that the receiver has been sent with this status."""
        return {
            tuple(alert["labels"].get(key) for key in ("alertname", "instance", "sensor"))
            for notification in list(self.notifications)
            for alert in notification["alerts"]
            if alert["status"] == status
        }

    def post(self, alerts):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            headers = {"Content-Type": "application/json"}
            connection.request("POST", "/api/v2/alerts", json.dumps(alerts), headers)
            assert connection.getresponse().status == 200

    def __enter__(self):
        services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
        options = [
            re.sub(r"=(/etc)?/alertmanager", f"={self.folder}", each)
            for each in services["alertmanager"]["command"]
        ]
        assert "--cluster.listen-address=" in options
        options.append(f"--web.listen-address=127.0.0.1:{self.port}")
        with (self.folder / "alertmanager.log").open("w") as log:
            self.process = subprocess.Popen([tool("prometheus-alertmanager"), *options], stderr=log)
        threading.Thread(target=self._receiver.serve_forever, daemon=True).start()
        try:
            wait_for(lambda: listening(self.port), what="Alertmanager")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._receiver.shutdown()
        self._receiver.server_close()
