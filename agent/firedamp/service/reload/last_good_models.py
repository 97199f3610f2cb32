"""Which models to run: the config's files where they are valid, and otherwise the last valid ones.

A copy of each model in use is kept in `state_dir/models`, under its checksum, and `index.json`
says which forecast or estimate uses it. They are plain files, so they survive a damaged store.
"""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from firedamp.config import Face
from firedamp.config.names import SensorNames
from firedamp.config.settings import Settings
from firedamp.engine import Engine
from firedamp.errors import UserError
from firedamp.models.file import open_model, read_model_bytes
from firedamp.models.manifest import Model
from firedamp.models.runner import MOST_WITH_XNNPACK
from firedamp.service.store.files import write_durably


@dataclass(frozen=True)
class AgentSetup:
    """Settings and models that are known to fit. The keys are those of `Face.model_files`."""

    settings: Settings
    models: dict[str, Model]
    digests: dict[str, str]
    refusals: dict[str, str]
    """Why a key runs on its last good model, and not on its file."""

    @cached_property
    def face(self) -> dict[str, Any]:
        """The engine's part of the settings, as plain data. It holds no password."""
        sections = set(Face.model_fields)
        return self.settings.model_dump(mode="json", include=sections, exclude_defaults=True)

    @cached_property
    def checksum(self) -> str:
        """Of the settings, not of the file: from a file's hash, a password could be guessed."""
        plain = self.settings.model_dump(exclude={"mqtt": {"password"}}, exclude_defaults=True)
        text = json.dumps(plain, sort_keys=True, default=str)  # orjson refuses a path in GBK
        return hashlib.sha256(text.encode()).hexdigest()[:12]


class LastGoodModels:
    """For one thread at a time."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "models"
        self._opened: dict[str, Model] = {}  # so that equal files share an interpreter
        self._xnnpack = True
        self._unwritten: dict[str, bytes] = {}
        self._index: dict[str, list[str]] = {}  # key -> the file's name, and its digest
        with suppress(OSError, ValueError, TypeError, AttributeError):
            index = orjson.loads((self._folder / "index.json").read_bytes())
            self._index = {key: [str(name), str(digest)] for key, (name, digest) in index.items()}
        self._written_index = self._index

    def set_up(self, settings: Settings) -> AgentSetup:
        """Raises a `UserError` if the config is invalid, or a key is left with no model at all."""
        self._forget_unused()
        files = settings.model_files()
        self._xnnpack = len(set(files.values())) <= MOST_WITH_XNNPACK
        digests, refusals, problems = {}, {}, list[str]()
        for key, path in files.items():
            last_good = self._last_good(settings, key, path)
            try:
                digests[key] = self._validate(settings, key, path, last_good)
            except UserError as error:
                if last_good:
                    digests[key], refusals[key] = last_good, str(error)
                else:
                    problems += error.args
        if problems:
            raise UserError(*dict.fromkeys(problems))
        models = {key: self._opened[digest] for key, digest in digests.items()}
        Engine(settings, models)
        self._index = {key: [files[key].name, digest] for key, digest in digests.items()}
        return AgentSetup(settings, models, digests, refusals)

    def model(self, digest: str) -> Model:
        if digest not in self._opened:
            path = self._folder / f"{digest}.firedamp"
            self._opened[digest] = open_model(read_model_bytes(path), path, self._xnnpack)
        return self._opened[digest]

    def keep(self, also: Collection[str]) -> None:
        """Store the newest setup's models, and drop all others but `also`. Raises `OSError`."""
        used = self._forget_unused()
        for digest in list(self._unwritten):
            write_durably(self._folder / f"{digest}.firedamp", self._unwritten[digest])
            del self._unwritten[digest]
        if self._index != self._written_index:
            write_durably(self._folder / "index.json", orjson.dumps(self._index))
            self._written_index = self._index
        for path in self._folder.glob("*.firedamp"):
            if path.stem not in {*used, *also}:
                path.unlink()

    def _forget_unused(self) -> set[str]:
        """Returns the digests in use."""
        used = {digest for _, digest in self._index.values()}
        self._opened = {digest: model for digest, model in self._opened.items() if digest in used}
        self._unwritten = {d: content for d, content in self._unwritten.items() if d in used}
        return used

    def _last_good(self, settings: Settings, key: str, path: Path) -> str | None:
        name, digest = self._index.get(key, ("", ""))
        with suppress(UserError):
            if name == path.name:
                _check_fit(settings, key, self.model(digest))
                return digest
        return None

    def _validate(self, settings: Settings, key: str, path: Path, last_good: str | None) -> str:
        content = read_model_bytes(path)
        digest = hashlib.sha256(content).hexdigest()[:32]
        if digest == last_good:
            return digest
        if digest not in self._opened:
            self._opened[digest] = open_model(content, path, self._xnnpack)
        self._unwritten[digest], model = content, self._opened[digest]
        try:
            _check_fit(settings, key, model)
        except UserError as error:
            raise UserError(*(f"{path}: {problem}" for problem in error.args)) from None
        if last_good:
            was, now = (_target(settings, key, m) for m in (self._opened[last_good], model))
            if was != now:
                raise UserError(
                    f"{path}: it is a model of {now!r}, where the last was of {was!r}; "
                    "if that is meant, give the file another name"
                )
        return digest


def _check_fit(settings: Settings, key: str, model: Model) -> None:
    """Build an engine of just this key and the sensors that it could read."""
    section, name = key.split(".", 1)
    config, spec = getattr(settings, section)[name], model.spec
    parts = (*spec.derived.values(), *settings.derived.values(), config)
    read = {spec.target, *spec.inputs, getattr(config, "sensor", None)}
    read.update(sensor for part in parts for sensor in part.inputs.values())
    read.update(map(SensorNames(settings).sensor, list(filter(None, read))))
    # With one missing, all are offered, so that the message can name the nearest.
    for sensors in ({n: c for n, c in settings.sensors.items() if n in read}, settings.sensors):
        alone = {"sensors": sensors, "forecasts": {}, "estimates": {}, section: {name: config}}
        try:
            Engine(settings.model_copy(update=alone), {key: model})
            return
        except UserError:
            if sensors is settings.sensors:
                raise
        except Exception as error:
            raise UserError(f"{key}: this firedamp cannot run the model ({error!r})") from None


def _target(settings: Settings, key: str, model: Model) -> str:
    section, name = key.split(".", 1)
    config, target = getattr(settings, section)[name], model.spec.target
    named = getattr(config, "sensor", None) or config.inputs.get(target, target)
    return SensorNames(settings).sensor(named)
