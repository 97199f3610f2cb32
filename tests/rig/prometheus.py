"""A real Prometheus, on the configs and rules that are shipped."""

import http.client
import json
import shutil
import subprocess
from contextlib import closing
from urllib.parse import urlencode

from rig.needs import ROOT, tool
from rig.waiting import free_port, wait_for

SHIPPED = ROOT / "deploy/prometheus"


class Prometheus:
    """Only addresses and intervals are changed. With `surface`, the port is that of `watch`."""

    def __init__(self, folder, port, surface=False, alertmanager_port=None):
        self.folder, self.port = shutil.copytree(SHIPPED, folder), free_port()
        self.instance = f"127.0.0.1:{port}"
        name, target = ("surface", "watch:9760") if surface else ("prometheus", "agent:9750")
        text = (folder / f"{name}.yml").read_text()
        alertmanagers = [f"127.0.0.1:{alertmanager_port}"] if alertmanager_port else []
        for old, new in {
            target: self.instance,
            '["alertmanager:9093"]': json.dumps(alertmanagers),
            ": 10s": ": 1s",
        }.items():
            assert old in text
            text = text.replace(old, new)
        (folder / "prometheus.yml").write_text(text)

    def ask(self, path, **parameters):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
            response = connection.getresponse()
            if response.status == 503:
                raise ConnectionError("Prometheus is starting")
            answer = json.load(response)
        assert answer["status"] == "success", (parameters, answer)
        return answer["data"]

    def values(self, query):
        return [float(each["value"][1]) for each in self.ask("query", query=query)["result"]]

    def firing(self):
        alerts = self.ask("alerts")["alerts"]
        return {alert["labels"]["alertname"] for alert in alerts if alert["state"] == "firing"}

    def _answers(self):
        try:
            return self.ask("query", query="1")
        except ConnectionError:
            return False

    def __enter__(self):
        command = [tool("prometheus"), f"--web.listen-address=127.0.0.1:{self.port}"]
        command += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        with (self.folder / "prometheus.log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=log)
        try:
            wait_for(self._answers, what="Prometheus")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
