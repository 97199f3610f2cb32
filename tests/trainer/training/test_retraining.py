import pytest

from firedamp.cli import main
from firedamp.errors import UserError
from firedamp.models.file import read_model
from firedamp_trainer.api.backtests import backtest
from firedamp_trainer.api.histories import read
from firedamp_trainer.api.models import Model, load
from firedamp_trainer.api.trainings import train
from firedamp_trainer.demo.tables import SAMPLES
from firedamp_trainer.recipes import load_recipe, shipped_recipes
from firedamp_trainer.training.estimate.pipeline import EstimatePipeline
from firedamp_trainer.training.preparation import prepare
from firedamp_trainer.training.suitability import check_suitability
from rig.model_files import repacked

TABLE = SAMPLES["self-heating-rvm"].table(0)
LINEAR = {"target": next(iter(TABLE.columns)), "job": "estimate", "model": "linear"}


@pytest.mark.parametrize("name", shipped_recipes())
def test_a_kept_recipe_gives_the_same_training_without_its_search(name):
    table = SAMPLES[name].table(0)
    _, recipe = prepare(table, load_recipe(name))
    fit, outcome = EstimatePipeline().fit(*prepare(TABLE, load_recipe(LINEAR)))
    again = load_recipe(Model.of(fit, outcome, table, recipe).settings)
    check_suitability(again)
    assert not again.search.method
    ignored = {"search"}
    assert prepare(table, again)[1].model_dump(exclude=ignored) == recipe.model_dump(
        exclude=ignored
    )


def test_no_replaced_model_is_lost(tmp_path):
    out, ids = tmp_path / "a.firedamp", []
    for coverage in 0.7, 0.8, 0.9, 0.9:
        (model := train(TABLE, **LINEAR, coverage=coverage)).save(out)
        ids.append(model.id)
    files = {str(p.relative_to(tmp_path)): read_model(p).id for p in tmp_path.rglob("*.*")}
    names = [f"previous/a.{ids[0]}.firedamp", "previous/a.firedamp", "a.firedamp"]
    assert files == dict(zip(names, ids[:3], strict=True))

    old = load(repacked(out, tmp_path / "old.firedamp", lambda manifest: None))
    shown = load_recipe(old.settings)
    check_suitability(shown)
    assert (shown.job, shown.model, shown.inputs) == ("estimate", "linear", model.spec.inputs)


def rows(start, form):
    return "".join(
        form.format(minute=n, a=-200 if n % 10 == 0 else n / 10, t=n / 5 + n % 3 / 100)
        for n in range(start, start + 30)
    )


@pytest.fixture
def first(tmp_path, monkeypatch):
    """A model of a file that takes four options to read, and a gateway's rows that follow it."""
    monkeypatch.chdir(tmp_path)
    vendor = "a,t\n1,2\nStamp,a,t\n" + rows(0, "03/04/2026 10:{minute:02},{a},{t}\n")
    (tmp_path / "vendor.csv").write_text(vendor)
    export = "time,a,t\n" + rows(30, "2026-04-03T10:{minute:02}:00Z,{a},{t}\n")
    (tmp_path / "export.csv").write_text(export)
    history = read("vendor.csv", header_row=3, time="Stamp", date_order="dmy", missing=-200)
    train(history, "t", job="estimate", model="linear").save("t.firedamp")
    return load("t.firedamp")


def test_a_retraining_reads_as_the_first_did_and_a_file_of_another_form_as_it_is(first, capsys):
    assert main(["train", "vendor.csv", "export.csv", "--out", "t.firedamp"]) == 0
    assert "60 rows of 2 columns, 2026-04-03 10:00" in capsys.readouterr().err.replace("T", " ")
    second = load("t.firedamp")
    assert (second.spec.ranges["a"], second.read_options) == ((0.1, 5.9), first.read_options)


def test_a_backtest_reads_as_the_training_did(first):
    assert backtest(first, "export.csv").scores["errors"]["rmse"] < 0.1


def test_a_history_that_was_read_without_the_models_options_is_refused(first):
    for use in (lambda rows: train(rows, like=first)), (lambda rows: backtest(first, rows)):
        with pytest.raises(UserError, match=r"read with 'date_order', .*'missing'"):
            use(read("export.csv"))
    assert train(read("export.csv", like=first), like=first).spec.ranges["a"] == (3.1, 5.9)


def test_a_kept_decimal_comma_settles_its_own_files_and_misreads_no_other(tmp_path):
    def write(name, mark, separator, hour):
        values = (f"{1.001 + n / 99:.3f}".replace(".", mark) for n in range(40))
        lines = [(f"2026-04-03 {hour}:{n:02}", a, a) for n, a in enumerate(values)]
        (tmp_path / name).write_text("\n".join(map(separator.join, [("time", "a", "t"), *lines])))
        return tmp_path / name

    mine, gateway = write("mine.csv", ",", "\t", 10), write("gateway.csv", ".", ",", 11)
    model = train(read(mine, decimal="comma"), "t", job="estimate", model="linear")
    assert read([mine, gateway], like=model).frame["a"].max() == 1.395
