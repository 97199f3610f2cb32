import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

from firedamp.errors import UserError
from firedamp.models import FORMAT_VERSION, file, load_models, open_model, read_model
from rig.drive import Drive

FIXTURES = Path(__file__).parent / "formats"
MODEL = FIXTURES / "1.firedamp"  # a small GRU, trained on the simulated longwall


def repacked(path, change, reseal=False):
    with zipfile.ZipFile(MODEL) as archive:
        manifest, graph = json.loads(archive.read(file.MANIFEST)), archive.read(file.GRAPH)
    change(manifest)
    if reseal:
        del manifest["checksums"]
        manifest["checksums"] = file._checksums(manifest, graph)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(file.MANIFEST, json.dumps(manifest))
        archive.writestr(file.GRAPH, graph)
    return path


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_model_of_every_format_version_opens_and_forecasts(version):
    model = read_model(FIXTURES / f"{version}.firedamp")
    sensors = "".join(f'[sensors.{name}]\ntopic = "{name}"\n' for name in model.spec.inputs)
    face = Drive(sensors + '[forecasts.ch4]\nmodel = "m"', {"forecasts.ch4": model})
    for _ in range(40):
        face.wait(model.spec.step_seconds)
        for name in model.spec.inputs:
            face.read(0.5, after=0, sensor=name)
    assert (face.forecast.status, face.forecast.model) == ("ok", model.id)
    np.testing.assert_allclose(face.forecast.mean, 0.5, atol=0.2)


def test_a_newer_format_is_refused_and_left_untouched(tmp_path):
    path = repacked(tmp_path / "new.firedamp", lambda m: m.update(format_version=99))
    before = path.read_bytes()
    with pytest.raises(UserError, match=r"new\.firedamp: model format 99 is newer"):
        read_model(path)
    assert path.read_bytes() == before


def test_an_edited_manifest_fails_its_checksum(tmp_path):
    with pytest.raises(UserError, match="checksums"):
        read_model(repacked(tmp_path / "m", lambda m: m.update(step_seconds=7)))


def test_a_graph_that_gives_another_answer_fails_the_self_test(tmp_path):
    def expect_more(manifest):
        manifest["self_test"]["output"][0] += 0.1

    with pytest.raises(UserError, match="self-test"):
        read_model(repacked(tmp_path / "m", expect_more, reseal=True))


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


def test_forecasts_that_share_a_file_share_an_interpreter():
    first, second = load_models({"forecasts.a": MODEL, "forecasts.b": MODEL}).values()
    assert first.predict is second.predict


def test_every_file_that_cannot_be_read_is_named(tmp_path):
    with pytest.raises(UserError, match=r"a\.firedamp: No such file.*b\.firedamp: No such file"):
        load_models({name: tmp_path / f"{name}.firedamp" for name in "ab"})
