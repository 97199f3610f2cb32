"""Time each command as a user would run it. Each function is one part of `bench.py`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from firedamp_trainer.demo.longwall import simulate
from fleet import face_of, forecasting
from measuring import Cost
from rig.agent import Agent
from rig.broker import Mosquitto
from rig.stored import StoredDrive
from setting import TODAY, Setting, Version

ROWS, SHORT_ROWS = 4000, 1500
MOST_ROWS, MOST_MEGABYTES, MOST_FACE_MEGABYTES = 10_000_000, 4000, 2500
SENSORS = 50
LISTEN_SECONDS = 1


def inspect(at: Setting) -> None:
    at.scaling("inspect, {:,} rows", ROWS, lambda it, rows: it.run("inspect", *at.history(rows)))


def train(at: Setting) -> None:
    def measure(version: Version, rows: int) -> Cost:
        out = at.scratch() / "head.firedamp"
        return version.run("train", *at.history(rows), *at.mine.task, "--out", out)

    at.scaling("train, one head, {:,} rows", ROWS, measure)


def train_at_1_hz(at: Setting) -> None:
    def measure(version: Version, _: int) -> Cost:
        return version.run("train", *week, *at.task_at_1_hz, "--out", at.scratch() / "m.firedamp")

    week = at.history_at_1_hz()
    at.beside("train, a week of six sensors at 1 Hz", 1, measure, faster=1.5)


def face(at: Setting) -> None:
    def measure(version: Version, rows: int) -> Cost:
        history, folder = at.history(rows), at.scratch()
        heads, config = ",".join(at.mine.heads), folder / "face.toml"
        version.run("inspect", *history, "--write-config", config, "--target", heads, "--limit", 1)
        return version.run("train", *history, "--config", config, "--out", folder / "models")

    what = "train, three heads, {:,} rows"
    cost = at.scaling(what, ROWS, measure)
    _memory(at, "memory of train, three heads", cost, MOST_FACE_MEGABYTES)


def lightgbm(at: Setting) -> None:
    from beside_lightgbm import measure  # it imports TensorFlow
    from firedamp_trainer.history import ReadOptions, read_history
    from firedamp_trainer.recipes import Recipe

    mine, rows = at.mine, ROWS if at.smallest else 10 * ROWS
    history = read_history(Path(str(at.history(rows)[0])), ReadOptions(timezone="UTC"))
    recipe = Recipe(target=mine.heads[0], inputs=mine.heads + mine.others, horizon=mine.horizon)
    ours, trees, persistence = measure(history, recipe)
    ratio = f"{trees.seconds / ours.seconds:.1f}x as fast"
    fits = f"{ours.seconds:.1f} s", f"LightGBM: {trees.seconds:.1f} s", ratio
    at.table.row(f"fitting alone, {rows:,} rows", *fits)
    for error in "mae", "rmse":
        own, theirs, naive = (getattr(each, error) for each in (ours, trees, persistence))
        baselines = f"LightGBM: {theirs:.4f}", f"persistence: {naive:.4f}"
        at.table.row(f"its {error.upper()}", f"{own:.4f}", *baselines)


def backtest(at: Setting) -> None:
    def measure(version: Version, rows: int) -> Cost:
        options = "--limit", 1, "--report", at.scratch() / "report.html"
        return version.run("backtest", at.model(version), *at.history(rows), *options)

    what = "backtest with its report, {:,} rows"
    at.scaling(what, ROWS, measure, faster=1.5)


def backtest_at_1_hz(at: Setting) -> None:
    def measure(version: Version, _: int) -> Cost:
        return _backtest_at_1_hz(at, version, week)

    week = at.history_at_1_hz()
    at.beside("backtest, a week of six sensors at 1 Hz", 1, measure, faster=4)


def ten_million(at: Setting) -> None:
    history = at.history_at_1_hz(rows := MOST_ROWS // 20 if at.smallest else MOST_ROWS)
    for command, cost in (
        ("inspect", TODAY.run("inspect", *history)),
        ("backtest", _backtest_at_1_hz(at, TODAY, history)),
    ):
        _memory(at, f"{command}, {rows:,} rows of six sensors", cost, MOST_MEGABYTES)


def compare(at: Setting) -> None:
    def measure(version: Version, rows: int) -> Cost:
        models = [at.model(version, seed) for seed in (0, 1)]
        return version.run("compare", *models, *at.history(rows), "--limit", 1)

    at.scaling("compare, {:,} rows", ROWS, measure)


def review(at: Setting) -> None:
    def measure(version: Version, days: int) -> Cost:
        history, folder = simulate(days, dropouts=False), at.scratch()
        gases = {name: history.column(name).tolist() for name in ("corner", "return", "intake")}
        sensor = '[sensors.{0}]\ntopic = "mine/{0}"\nlimits.alarm = 1.0\n'
        gateway = StoredDrive(folder, "".join(map(sensor.format, gases)))
        for row in range(len(history)):
            gateway.wait(30)
            for name, values in gases.items():
                gateway.read(values[row], after=0, sensor=name)
        return version.run("review", "--store", gateway.stop(), "--out", folder / "review.html")

    at.scaling("review, {} days of three simulated heads", 3, measure, new=True)


def export(at: Setting) -> None:
    def measure(version: Version, readings: int) -> Cost:
        model, folder = at.fleet_model(version, wide=False), at.scratch()
        with forecasting(folder, model, 5, period_seconds=3, version=version) as (fleet, agent):
            fleet.hurry(readings)
            agent.stop()
        return version.run("export", "--config", agent.config, "--out", folder / "history.csv")

    at.scaling("export, {:,} simulated readings", 10_000, measure)


def discover(at: Setting) -> None:
    def measure(version: Version, sensors: int) -> Cost:
        with _retaining(at, sensors) as broker:
            return version.run("discover", "--url", broker.url, "--seconds", LISTEN_SECONDS)

    at.scaling(f"discover, {{}} sensors, listening {LISTEN_SECONDS} s", SENSORS, measure)


def check(at: Setting) -> None:
    def measure(version: Version, sensors: int) -> Cost:
        model, folder = at.fleet_model(version, wide=True), at.scratch()
        with _retaining(at, sensors) as broker:
            config = Agent(folder, broker.url, face_of(folder, model, sensors)).config
            return version.run("check", "--config", config)

    at.scaling("check, {} sensors and models", SENSORS, measure)


def replay(at: Setting) -> None:
    def measure(version: Version, rows: int) -> Cost:
        columns = at.mine.heads + at.mine.others
        sensors = "".join(f'[sensors.{name}]\ntopic = "mine/{name}"\n' for name in columns)
        with Mosquitto(at.scratch()) as broker:
            config = Agent(at.scratch(), broker.url, sensors, trial=version.has_trials).config
            return version.run("replay", *at.history(rows), "--config", config, "--speed", 0)

    at.scaling("replay at full speed, {:,} rows", SHORT_ROWS, measure)


def sample(at: Setting) -> None:
    def measure(version: Version, _: int) -> Cost:
        return version.run("sample", "methane-pso-gru", "--out", at.scratch() / "sample.csv")

    at.beside("sample, which has one size", 1, measure)


def _backtest_at_1_hz(at: Setting, version: Version, history: list[object]) -> Cost:
    options = "--limit", at.mine.legal_limit, "--report", at.scratch() / "report.html"
    return version.run("backtest", at.model_at_1_hz(version), *history, *options)


def _memory(at: Setting, what: str, cost: Cost, most: int) -> None:
    size, time = f"{cost.megabytes:,.0f} MB", f"in {cost.cpu_seconds:.0f} s of CPU"
    at.table.row(what, size, time, f"at most {most:,} MB", cost.megabytes <= most, required=True)


@contextmanager
def _retaining(at: Setting, sensors: int) -> Iterator[Mosquitto]:
    """A broker that has a reading of each sensor."""
    with Mosquitto(at.scratch()) as broker:
        client = broker.client()
        for number in range(sensors):
            client.publish(f"mine/s{number}", {"value": 0.4}, retain=True)
        yield broker
