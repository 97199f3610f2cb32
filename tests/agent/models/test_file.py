import json
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from firedamp.errors import UserError
from firedamp.forecast.estimator import Estimator
from firedamp.models import file
from firedamp.models.file import FORMAT_VERSION, open_model, read_model
from rig.drive import Drive
from rig.model_files import repacked

FIXTURES = Path(__file__).parent / "formats"
MODEL = FIXTURES / "1.firedamp"  # a small GRU, trained on the simulated longwall
RELEASED = {"1": "gru-8927ea", "1-minmax": "lstm-baa164", "1-estimate": "rvm-c80ad3"}
"""A file of each kind that commit 209efee trained on simulated data, and the id that it gave it."""
PARTS = ("scaler", "calibration")


@pytest.mark.parametrize("name", [*range(1, FORMAT_VERSION + 1), "1-minmax"])
def test_a_model_of_every_format_version_opens_and_forecasts(name):
    model = read_model(FIXTURES / f"{name}.firedamp")
    sensors = "".join(f'[sensors.{name}]\ntopic = "{name}"\n' for name in model.spec.inputs)
    face = Drive(sensors + '[forecasts.ch4]\nmodel = "m"', {"forecasts.ch4": model})
    for _ in range(40):
        face.wait(model.spec.step_seconds)
        for name in model.spec.inputs:
            face.read(0.5, after=0, sensor=name)
    assert (face.forecast.status, face.forecast.model) == ("ok", model.id)
    np.testing.assert_allclose(face.forecast.mean, 0.5, atol=0.2)


@pytest.mark.parametrize(("name", "model_id"), RELEASED.items())
def test_a_released_file_keeps_its_id_and_loses_nothing_of_its_manifest(name, model_id):
    model = read_model(FIXTURES / f"{name}.firedamp")
    with zipfile.ZipFile(FIXTURES / f"{name}.firedamp") as archive:
        stored = json.loads(archive.read(file.MANIFEST))
    written = model.spec.model_dump(mode="json", exclude_unset=True)
    assert model.id == model_id
    assert [written[key] for key in PARTS] == [stored[key] for key in PARTS]


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_file_gives_the_same_without_xnnpack(name):
    path = FIXTURES / f"{name}.firedamp"
    with zipfile.ZipFile(path) as archive:
        size = len(json.loads(archive.read(file.MANIFEST))["self_test"]["input"])
    quick, small = (open_model(path.read_bytes(), path, xnnpack) for xnnpack in (True, False))
    for features in np.random.default_rng(0).random((20, size)):
        np.testing.assert_allclose(small.predict(features), quick.predict(features), 1e-3, 1e-4)


def test_a_released_estimate_gives_the_figures_that_it_gave():
    figures = Estimator(read_model(FIXTURES / "1-estimate.firedamp")).figures(
        [13.8, 83.5, 4510.0, 1.31, 0.0295, 1820.0]
    )
    assert figures == pytest.approx((150.325, 144.9819, 155.6682, False), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("1", lambda m: m["scaler"].pop("clues"), "clues"),
        ("1-minmax", lambda m: m["scaler"].pop("unit"), "needs `usual` and `unit`"),
        ("1-estimate", lambda m: m.update(calibration={}), "does not suit the job"),
    ],
)
def test_a_manifest_that_lacks_a_part_is_refused_as_it_opens(tmp_path, name, change, words):
    path = repacked(FIXTURES / f"{name}.firedamp", tmp_path / "m", change, reseal=True)
    with pytest.raises(UserError, match=words):
        read_model(path)


def test_the_manifest_can_be_read_without_litert():
    script = "import sys, firedamp.models.manifest; sys.exit('ai_edge_litert' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_newer_format_is_refused_and_left_untouched(tmp_path):
    path = repacked(MODEL, tmp_path / "new.firedamp", lambda m: m.update(format_version=99))
    before = path.read_bytes()
    with pytest.raises(UserError, match=r"new\.firedamp: model format 99 is newer"):
        read_model(path)
    assert path.read_bytes() == before


def test_an_edited_manifest_fails_its_checksum(tmp_path):
    with pytest.raises(UserError, match="checksums"):
        read_model(repacked(MODEL, tmp_path / "m", lambda m: m.update(step_seconds=7)))


def test_a_graph_that_gives_another_answer_fails_the_self_test(tmp_path):
    def expect_more(manifest):
        manifest["self_test"]["output"][0] += 0.1

    with pytest.raises(UserError, match="self-test"):
        read_model(repacked(MODEL, tmp_path / "m", expect_more, reseal=True))


def test_a_file_that_unpacks_too_large_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "m", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(file.MANIFEST, bytes(file.MAX_MODEL_BYTES + 1))
    with pytest.raises(UserError, match="larger than"):
        read_model(tmp_path / "m")


def test_a_cut_or_flipped_file_is_refused_unless_the_model_in_it_is_whole():
    content, chance, whole = MODEL.read_bytes(), random.Random(0), read_model(MODEL).id
    for length in (0, 10, len(content) // 2, len(content) - 1):
        with pytest.raises(UserError, match="cut off"):
            open_model(content[:length], "m")
    # Most of a zip's structure is at its two ends.
    for place in (*range(60), *range(-150, 0), *chance.sample(range(len(content)), 50)):
        damaged = bytearray(content)
        damaged[place] ^= 1 << chance.randrange(8)
        try:
            assert open_model(bytes(damaged), "m").id == whole
        except UserError as error:
            assert str(error).startswith("m: ")


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(UserError, match=r"a\.firedamp: No such file"):
        read_model(tmp_path / "a.firedamp")
