"""The shipped rules and dashboards, against a real Prometheus that scrapes a real agent."""

import itertools
import json
import re
import signal
import subprocess
import sys
import time
from math import sin

import pytest
import yaml

from firedamp_trainer.demo.longwall import simulate, write_csv
from rig.agent import Agent, firedamp
from rig.needs import ROOT, tool
from rig.prometheus import SHIPPED, Prometheus
from rig.waiting import wait_for

GRAFANA = ROOT / "deploy/grafana"
DASHBOARDS = sorted((GRAFANA / "dashboards").glob("*.json"))
# A name that would end a quoted PromQL string. The gas is always over the `trace` limit.
CONFIG = """
[sensors.'corner "A\\1"']
topic = "corner"
limits = { trace = 0.1, alarm = 1.0 }
[forecasts.'corner "A\\1"']
sensor = 'corner "A\\1"'
step = "1s"
horizon = "3s"
[sensors.absent]
topic = "absent"
[forecasts.absent]
sensor = "absent"
[estimates.return]
model = "return.firedamp"
inputs = { corner = 'corner "A\\1"' }
step = "1s"
"""


def read_yaml(path):
    return yaml.safe_load(path.read_text())


@pytest.mark.parametrize(
    "command",
    ["check config prometheus.yml surface.yml", "test rules rules.test.yml days.test.yml"],
)
def test_promtool_passes(command):
    done = subprocess.run(
        [tool("promtool"), *command.split()], cwd=SHIPPED, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_rule_is_tested_firing_and_quiet_and_is_documented():
    groups = read_yaml(SHIPPED / "rules.yml")["groups"]
    alerts = {rule["alert"] for group in groups for rule in group["rules"]}
    cases = [
        c for t in read_yaml(SHIPPED / "rules.test.yml")["tests"] for c in t["alert_rule_test"]
    ]
    tested = {(case["alertname"], "exp_alerts" in case) for case in cases}
    assert tested == set(itertools.product(alerts, (True, False)))
    page = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `(Firedamp\w+)`", page, re.MULTILINE)) == alerts


def test_the_rules_read_only_metrics_that_exist():
    def named_in(path):
        return set(re.findall(r"firedamp_\w+", path.read_text(encoding="utf-8")))

    # The reference is itself held to what the agent serves.
    documented = named_in(ROOT / "docs/metrics.md") | named_in(ROOT / "docs/watch.md")
    assert named_in(SHIPPED / "rules.yml") <= documented


def test_the_committed_dashboards_are_current(tmp_path):
    subprocess.run([sys.executable, GRAFANA / "generate.py", tmp_path], check=True)
    fresh = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert fresh == {path.name: path.read_text() for path in DASHBOARDS}, "run make dashboards"


def test_provisioning_points_where_the_compose_file_puts_things():
    services = read_yaml(ROOT / "deploy/compose.yaml")["services"]
    [provider] = read_yaml(GRAFANA / "provisioning/dashboards/firedamp.yml")["providers"]
    [source] = read_yaml(GRAFANA / "provisioning/datasources/prometheus.yml")["datasources"]
    scraping = read_yaml(SHIPPED / "prometheus.yml")
    assert (
        f"./grafana/dashboards:{provider['options']['path']}:ro" in services["grafana"]["volumes"]
    )
    assert re.fullmatch(r"http://(\w+):9090", source["url"])[1] in services
    assert source["jsonData"]["timeInterval"] == scraping["global"]["scrape_interval"]


def interpolate(query, variables):
    return re.sub(r"\$(?:\{(\w+)(?::raw)?\}|(\w+))", lambda m: variables[m[1] or m[2]], query)


def promtool(folder, command, content):
    (folder / "input.yml").write_text(yaml.safe_dump(content))
    done = subprocess.run(
        [tool("promtool"), command, "rules", folder / "input.yml"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("name", "horizon"), [("", ""), ('corner "A\\1" 上隅角', "600")])
def test_every_query_parses_even_if_its_menus_are_empty(tmp_path, name, horizon):
    variables = dict.fromkeys(("face", "forecast", "sensor"), name)
    variables |= {"horizon": horizon, "__interval": "10s", "__rate_interval": "40s"}
    queries = []
    for dashboard in (json.loads(path.read_text()) for path in DASHBOARDS):
        queries += [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
        menus = [each["query"] for each in dashboard["templating"]["list"][1:]]
        queries += [re.fullmatch(r"label_values\((.+), \w+\)", menu)[1] for menu in menus]
    rules = [{"record": f"q{n}", "expr": interpolate(q, variables)} for n, q in enumerate(queries)]
    assert len(rules) > 50
    promtool(tmp_path, "check", {"groups": [{"name": "dashboards", "rules": rules}]})


def timeline_case(dashboard, title, labels, changed, ranks):
    """Scrapes every 10 s of a clear face, but for `changed`. The panel has a point a minute."""
    panels = json.loads((GRAFANA / f"dashboards/{dashboard}.json").read_text())["panels"]
    [target] = next(panel["targets"] for panel in panels if panel["title"] == title)
    query = interpolate(target["expr"], {"face": "f7", "__interval": "1m"})
    series = {("up", ""): "1x18", ("firedamp_mqtt_connected", ""): "1x18"}
    for state in ("clear", "unknown", "warning", "exceeded"):
        series["firedamp_alarm_state", state] = "1x18" if state == "clear" else "0x18"
        series["firedamp_alarm_changes_total", state] = "4x18"
    limit = ',sensor="ch4",limit="alarm",state="{}"'
    return {
        "interval": "10s",
        "input_series": [
            {
                "series": f'{name}{{job="firedamp",instance="f7"{state and limit.format(state)}}}',
                "values": values,
            }
            for (name, state), values in (series | changed).items()
        ],
        "promql_expr_test": [
            {"expr": query, "eval_time": f"{n}m", "exp_samples": [{"labels": labels, "value": r}]}
            for n, r in enumerate(ranks, 1)
        ],
    }


GAUGE, COUNTER = "firedamp_alarm_state", "firedamp_alarm_changes_total"
AT_80_SECONDS = "0x7 1 0x9"


@pytest.mark.parametrize(
    ("changed", "limit", "face"),
    [
        pytest.param({}, [0, 0, 0], [0, 0, 0], id="clear throughout"),
        pytest.param({(GAUGE, "exceeded"): AT_80_SECONDS}, [0, 3, 0], [0, 3, 0], id="one scrape"),
        pytest.param({(GAUGE, "warning"): AT_80_SECONDS}, [0, 2, 0], [0, 2, 0], id="a warning"),
        pytest.param({(COUNTER, "exceeded"): "4x6 5x11"}, [0, 3, 0], [0, 3, 0], id="no scrape"),
        pytest.param({(COUNTER, "exceeded"): "4x7 0x10"}, [0, 0, 0], [0, 0, 0], id="a new store"),
        pytest.param({("up", ""): "1x7 0 1x9"}, [0, 0, 0], [0, 4, 0], id="a failed scrape"),
        pytest.param(
            {("firedamp_mqtt_connected", ""): "1x7 0 1x9"}, [0, 0, 0], [0, 1, 0], id="no broker"
        ),
        pytest.param(
            {("up", ""): "1x2 0x11 1x3", (COUNTER, "exceeded"): "4x2 stale _x11 5x3"},
            [0, 0, 3],
            [4, 4, 3],
            id="during two minutes of failed scrapes",
        ),
    ],
)
def test_a_timeline_shows_the_worst_between_its_points(tmp_path, changed, limit, face):
    cases = [
        timeline_case("face", "Limits", '{sensor="ch4",limit="alarm"}', changed, limit),
        timeline_case("mine", "Faces over time", '{instance="f7"}', changed, face),
    ]
    promtool(tmp_path, "test", {"tests": cases})


def choose_variables(prometheus, dashboard):
    """As Grafana does on opening it: each takes a value that its own query finds."""
    chosen = {"__rate_interval": "1m", "__interval": "1s"}
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            among, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            match = {"match[]": interpolate(among, chosen)}
            if not (values := prometheus.ask(f"label/{label}/values", **match)):
                return None
            chosen[variable["name"]] = values[-1]
    return chosen


def gives_data(prometheus, target, variables):
    query, now = interpolate(target["expr"], variables), time.time()
    if target["instant"]:
        samples = [each["value"] for each in prometheus.ask("query", query=query)["result"]]
    else:
        result = prometheus.ask("query_range", query=query, start=now - 120, end=now, step=1)
        samples = [sample for each in result["result"] for sample in each["values"]]
    return any(value != "NaN" for _, value in samples)


@pytest.mark.slow
def test_every_panel_gets_data_and_a_dead_agent_shows_as_dead(tmp_path, mosquitto):
    tool("prometheus")
    history = write_csv(simulate(days=0.2), tmp_path / "simulated.csv")
    firedamp(
        *("train", history, "--job", "estimate", "--model", "linear", "--target", "return"),
        *("--inputs", "corner", "--out", tmp_path / "return.firedamp"),
    )
    dashboards = {path.stem: json.loads(path.read_text()) for path in DASHBOARDS}
    empty = {
        (name, panel["title"], target["refId"]): target
        for name, dashboard in dashboards.items()
        for panel in dashboard["panels"]
        for target in panel["targets"]
    }
    face_state = empty["mine", "Faces now", "A"]["expr"]
    sensor, seconds = mosquitto.client(), itertools.count()

    def feed_and_ask():
        sensor.publish("corner", "not a number")
        for second in itertools.islice(seconds, 30):
            sensor.publish("corner", {"time": 1.5e9 + second, "value": 0.5 + 0.1 * sin(second / 9)})
        time.sleep(0.5)
        variables = {name: choose_variables(prometheus, each) for name, each in dashboards.items()}
        for key, target in list(empty.items()):
            if variables[key[0]] and gives_data(prometheus, target, variables[key[0]]):
                del empty[key]
        return not empty

    with (
        Agent(tmp_path, mosquitto.url, CONFIG, trial=True) as agent,
        Prometheus(tmp_path / "prometheus", agent.port) as prometheus,
    ):
        try:
            wait_for(feed_and_ask, 120)
        except TimeoutError:
            pytest.fail(f"no data for {list(empty)}")
        wait_for(lambda: "FiredampLimitExceeded" in prometheus.firing())
        wait_for(lambda: prometheus.values(face_state) == [3], what="EXCEEDED")

        agent.stop(signal.SIGKILL)
        wait_for(lambda: prometheus.values(face_state) == [4], what="NO ANSWER")
        assert prometheus.values("firedamp_sensor_value or firedamp_alarm_state") == []
        rules = [rule for group in prometheus.ask("rules")["groups"] for rule in group["rules"]]
        assert [rule["lastError"] for rule in rules if rule["health"] == "err"] == []
