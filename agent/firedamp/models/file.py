"""One zip: `model.tflite`, and `manifest.json` to describe and prove it.

A model is used only after its checksums hold and its graph has given the expected output for
the manifest's test input, on this machine's LiteRT.
"""

import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import orjson
from numpy.typing import NDArray

from firedamp.errors import UserError
from firedamp.models.manifest import Model, Spec
from firedamp.models.runner import Runner

FORMAT_VERSION = 1
MAX_MODEL_BYTES = 64 * 2**20
"""Packed or unpacked. The largest of the papers' networks needs about 1 MB."""
GRAPH, MANIFEST = "model.tflite", "manifest.json"
SELF_TEST_TOLERANCE = 1e-3
_NOT_IN_FILE_NAMES = re.compile(r'^\.|[/\\:*?"<>|%\x00-\x1f\x7f-\x9f]')
_LONGEST_STEM_BYTES = 180
"""A file's name holds 255, and the suffixes and a replaced model's id need the rest."""


def file_stem(name: str) -> str:
    """A forecast's name as a file's, on any system and on the USB stick that takes it underground.

    >>> file_stem("FACE7:CO/CO2"), file_stem("上隅角 T0"), file_stem("..")
    ('FACE7%3ACO%2FCO2', '上隅角 T0', '%2E.')
    """
    stem = _NOT_IN_FILE_NAMES.sub(lambda c: quote(c[0], safe="").replace(".", "%2E"), name).encode()
    if len(stem) > _LONGEST_STEM_BYTES:
        stem = stem[:_LONGEST_STEM_BYTES] + b"-%08x" % zlib.crc32(stem)
    return stem.decode(errors="ignore")


def pack_model(
    spec: Spec, graph: bytes, test_input: NDArray[np.floating], notes: Mapping[str, Any] = {}
) -> bytes:
    """A model file's content. Each of the `notes` is a member in JSON, which no agent reads."""
    test_input = np.ravel(test_input).astype(np.float32)
    manifest: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        **spec.model_dump(mode="json"),
        "self_test": {"input": test_input.tolist(), "output": Runner(graph)(test_input).tolist()},
    }
    manifest["checksums"] = _checksums(manifest, graph)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model is the same bytes.
        members = {name: orjson.dumps(each) for name, each in {MANIFEST: manifest, **notes}.items()}
        for name, content in (members | {GRAPH: graph}).items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def read_model(path: Path) -> Model:
    return open_model(read_model_bytes(path), path)


def read_model_bytes(path: Path) -> bytes:
    try:
        _check_size(path.stat().st_size, path)
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def open_model(content: bytes, source: object, xnnpack: bool = True) -> Model:
    """Check and load a model file's content. `source` names it in errors."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()), source)
            manifest = orjson.loads(archive.read(MANIFEST))
            if (version := manifest["format_version"]) > FORMAT_VERSION:
                raise UserError(
                    f"{source}: model format {version} is newer than this firedamp reads "
                    f"({FORMAT_VERSION}); upgrade firedamp"
                )
            graph = archive.read(GRAPH)
        checksums = manifest.pop("checksums")
        if checksums != _checksums(manifest, graph):
            raise UserError(f"{source}: damaged, since its checksums do not hold; copy it again")
        del manifest["format_version"]
        test = manifest.pop("self_test")
        spec, runner = Spec.model_validate(manifest), Runner(graph, xnnpack)
        output, expected = runner(np.array(test["input"])), np.array(test["output"], dtype=float)
        if not np.allclose(output, expected, SELF_TEST_TOLERANCE, SELF_TEST_TOLERANCE):
            raise UserError(f"{source}: fails its self-test on this machine")
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise UserError(f"{source}: cut off, damaged, or not a model file ({error})") from None
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(f"{source}: not a valid model file ({error})") from None
    digest = hashlib.sha256((checksums[MANIFEST] + checksums[GRAPH]).encode()).hexdigest()
    return Model(f"{spec.learner}-{digest[:6]}", spec, runner)


def _checksums(manifest: dict[str, Any], graph: bytes) -> dict[str, str]:
    members = {MANIFEST: orjson.dumps(manifest, option=orjson.OPT_SORT_KEYS), GRAPH: graph}
    return {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}


def _check_size(size: int, source: object) -> None:
    if size > MAX_MODEL_BYTES:
        raise UserError(f"{source}: larger than a model may be ({MAX_MODEL_BYTES >> 20} MB)")
