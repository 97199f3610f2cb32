import json
import subprocess
import sys
from pathlib import Path

import pytest

from firedamp.cli import main
from rig.heads import HOUR, shifts

EXPORTS = Path(__file__).parents[1] / "history" / "read" / "exports"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def inspect(capsys, *arguments):
    assert main(["inspect", "--json", *map(str, arguments)]) == 0
    return json.loads(capsys.readouterr().out)


def with_test_gas(length=200):
    rows = (
        f"{1773439200 + 60 * n},{2.0 if n % 300 in (100, 101) else 0.2 + n % 3 / 100}"
        for n in range(length)
    )
    Path("face.csv").write_text("\n".join(["time,ch4", *rows]))


def test_json_gives_the_span_and_each_columns_figures(capsys):
    facts = inspect(capsys, EXPORTS / "clean.csv")
    assert (facts["rows"], facts["step_seconds"]) == (36, 300)
    assert (facts["start"], facts["end"]) == ("2026-03-13T22:00:00Z", "2026-03-14T00:55:00Z")
    ch4 = facts["columns"]["ch4"]
    assert (ch4["count"], round(ch4["mean"], 6), ch4["min"], ch4["max"]) == (
        36,
        0.358611,
        0.3,
        0.42,
    )
    assert not list(Path().iterdir())


def test_text_gives_the_columns_and_what_was_skipped(capsys):
    assert main(["inspect", str(EXPORTS / "gbk-title-and-footer.csv")]) == 0
    out = capsys.readouterr().out
    assert "瓦斯浓度           36  0.358611  0.3  0.42" in out
    assert "skipped: 1 row without a usable time, first line 42" in out


def test_a_negative_code_parses_and_a_column_of_nothing_else_is_null(capsys):
    Path("table.csv").write_text("a,b\n1,-200\n-200,-200\n")
    facts = inspect(capsys, "table.csv", "--missing", "-200")
    assert (facts["start"], facts["columns"]["a"]["mean"], facts["columns"]["b"]["mean"]) == (
        None,
        1,
        None,
    )


def test_a_likely_calibration_is_listed_and_suppressed_only_on_request(capsys):
    with_test_gas()
    facts = inspect(capsys, "face.csv")
    assert facts["columns"]["ch4"]["max"] == 2.0
    assert facts["calibrations"] == [
        {"sensor": "ch4", "start": "2026-03-13T23:40:00Z", "end": "2026-03-13T23:41:00Z"}
    ]
    ch4 = inspect(capsys, "face.csv", "--exclude", "face.calibrations.csv")["columns"]["ch4"]
    assert (ch4["count"], ch4["max"]) == (198, 0.22)


@pytest.mark.parametrize(
    ("kept", "later"),
    [(slice(-1), 1), (slice(-2), 1), (slice(-2, -1), 0), (slice(0), 0)],
    ids=["its row deleted", "only comments", "only the header", "no bytes"],
)
def test_a_ruled_out_calibration_is_not_listed_again_but_a_later_one_is(capsys, kept, later):
    with_test_gas()
    inspect(capsys, "face.csv", "--calibrations", path := Path("list.csv"), "--timezone", "UTC+8")
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[kept]))
    facts = inspect(capsys, "face.csv", "--exclude", path)
    assert (facts["calibrations"], facts["columns"]["ch4"]["count"]) == ([], 200)
    with_test_gas(500)
    assert len(inspect(capsys, "face.csv", "--exclude", path)["calibrations"]) == later


def test_a_list_of_other_periods_rules_on_no_calibration(capsys):
    with_test_gas()
    Path("outage.csv").write_text("sensor,start,end\n*,2026-03-13T22:00Z,2026-03-13T22:05Z")
    assert len(inspect(capsys, "face.csv", "--exclude", "outage.csv")["calibrations"]) == 1


def test_a_list_that_is_asked_for_is_written_even_if_empty(capsys):
    history = str(EXPORTS / "clean.csv")
    notes = inspect(capsys, history, "--calibrations", "none.csv")["notes"]
    assert notes[-1]["text"].startswith("no likely calibration")
    assert inspect(capsys, history, "--exclude", "none.csv")["rows"] == 36


def test_an_edited_list_is_never_overwritten(capsys):
    with_test_gas()
    Path("face.calibrations.csv").write_text("edited")
    assert "left as it is" in inspect(capsys, "face.csv")["notes"][-1]["text"]
    assert Path("face.calibrations.csv").read_text() == "edited"


def test_a_mistake_exits_2_with_one_line(capsys):
    assert main(["inspect", str(EXPORTS / "ambiguous-dates.csv")]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)


def test_inspect_and_replay_load_no_tensorflow():
    code = (
        "import sys, firedamp_trainer.commands.inspect, firedamp_trainer.commands.replay;"
        "sys.exit('tensorflow' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_head_that_read_low_is_listed_and_plotted(capsys):
    heads = shifts(1)
    heads[0, 17 * HOUR :] = 0.05
    rows = (",".join(map(str, [1773446400 + 120 * n, *row])) for n, row in enumerate(heads.T))
    Path("face.csv").write_text("\n".join(["time,<corner>,return,mixed", *rows]))
    facts = inspect(capsys, "face.csv", "--report", "face.html")
    [spell] = facts["low_spells"]
    assert (spell["sensor"], spell["start"]) == ("<corner>", "2026-03-14T17:04:00Z")
    assert spell["detail"].startswith("It reads 0.05, where")
    assert "'<corner>' reads low from 2026-03-14T17:04:00Z" in facts["notes"][-1]["text"]
    page = Path("face.html").read_text()
    assert "&lt;corner&gt; reads low" in page and page.count("<img") == 1
    assert main(["inspect", "face.csv", "--report", "face.csv"]) == 2
