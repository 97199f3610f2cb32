import zipfile

import pytest

from firedamp.models.file import read_model
from firedamp_trainer.demo.tables import SAMPLES
from firedamp_trainer.recipes import load_recipe, shipped_recipes
from firedamp_trainer.training.preparation import prepare
from firedamp_trainer.training.retraining import (
    RECIPE,
    install,
    read_predecessor,
    recipe_member,
    trained_draft,
)
from firedamp_trainer.training.suitability import check_suitability
from rig.model_files import repacked


@pytest.mark.parametrize("name", shipped_recipes())
def test_a_kept_recipe_gives_the_same_training_without_its_search(longwall, tmp_path, name):
    table = SAMPLES[name].table(0)
    _, recipe = prepare(table, load_recipe(name))
    path = repacked(longwall.model, tmp_path / "a.firedamp", lambda manifest: None)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(RECIPE, recipe_member(recipe))
    again = load_recipe(read_predecessor(path).settings)
    check_suitability(again)
    assert not again.search.method
    ignored = {"search"}
    assert prepare(table, again)[1].model_dump(exclude=ignored) == recipe.model_dump(
        exclude=ignored
    )


def test_no_replaced_model_is_lost_and_a_failure_replaces_none(tmp_path):
    table, out, ids = SAMPLES["self-heating-rvm"].table(0), tmp_path / "a.firedamp", []
    for coverage in 0.7, 0.8, 0.9:
        settings = {"job": "estimate", "model": "linear", "coverage": coverage}
        prepared = prepare(table, load_recipe(settings, {"target": next(iter(table.columns))}))
        with trained_draft(*prepared, out, 1, None) as (_, draft):
            install(draft, out)
        ids.append(read_model(out).id)
    with pytest.raises(KeyboardInterrupt), trained_draft(*prepared, out, 1, None):
        raise KeyboardInterrupt
    files = {str(p.relative_to(tmp_path)): read_model(p).id for p in tmp_path.rglob("*.*")}
    names = [f"previous/a.{ids[0]}.firedamp", "previous/a.firedamp", "a.firedamp"]
    assert files == dict(zip(names, ids, strict=True))

    old = read_predecessor(repacked(out, tmp_path / "old.firedamp", lambda manifest: None))
    shown = load_recipe(old.settings)
    check_suitability(shown)
    assert (shown.job, shown.model, shown.inputs) == ("estimate", "linear", prepared[1].inputs)
