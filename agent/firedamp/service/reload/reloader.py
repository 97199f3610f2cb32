"""Watch the model files, and reload the config when asked. The loop gets only what is valid.

Reading, checking and self-testing happen in a thread, so a slow disk or a large file holds up no
reading.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

from firedamp.config.settings import Settings
from firedamp.errors import UserError
from firedamp.service.logs import about, log
from firedamp.service.mailbox import Mailbox
from firedamp.service.mqtt.connection import new_client
from firedamp.service.reload.last_good_config import ConfigFile
from firedamp.service.reload.last_good_models import AgentSetup, LastGoodModels
from firedamp.service.store.recovery import check_kind, claim

POLL_SECONDS = 1.0
SETTLE_SECONDS = 0.3
"""A file that is being copied into place gets this long to show that it is still growing."""
KEEP_RETRY_SECONDS = 60.0
NEED_A_RESTART = ("gateway", "trial", "state_dir", "mqtt", "http")
CONFIG_REFUSED = "the config file was refused; the last good one runs"

_FileVersions = dict[Path, tuple[int, ...] | None]


class Reloader:
    """`setup` is the newest valid one. Creating this locks `state_dir`, or raises `UserError`."""

    def __init__(self, config: Path, reload: threading.Event) -> None:
        self._config, self._asked = ConfigFile(config), reload
        self.accepted = Counter(config=0, model=0)
        self.refused = Counter(config=0, model=0)
        self._config_refused, self._copy_trouble = False, ""
        self._claimed: Path | None = None
        try:
            self._begin(self._config.load())
            self._config.accept(self.setup.settings.state_dir)
        except UserError as error:
            # A file that was meant to end a trial must not leave one running on a live mine.
            if not (settings := self._config.last_good()) or settings.trial:
                raise
            self._begin(settings)
            log.error("the config is refused, as before; the last good one runs: %s", error)
            self._config_refused = True
        self._report(known=())

    def start(
        self, mailbox: Mailbox, adopt: Callable[[AgentSetup], None], stored: list[str]
    ) -> None:
        """`stored` are the digests of the models that the store's snapshot was taken with."""
        self._keep(stored)
        self._mailbox, self._adopt = mailbox, adopt
        threading.Thread(target=self._watch, name="reload", daemon=True).start()

    def troubles(self) -> list[str]:
        """Some may be empty."""
        models = [
            f"{key} runs on its last good model: its file was refused"
            for key in self.setup.refusals
        ]
        return [*models, CONFIG_REFUSED * self._config_refused, self._copy_trouble]

    def refused_files(self) -> dict[str, int]:
        return {"config": int(self._config_refused), "model": len(self.setup.refusals)}

    def _begin(self, settings: Settings) -> None:
        new_client(settings.mqtt)  # a missing password file or CA is a mistake, not an outage
        if self._claimed != settings.state_dir:
            claim(settings.state_dir)
            self._claimed = settings.state_dir
        check_kind(settings.state_dir, settings.trial)
        self._versions = _file_versions(settings)
        self.model_copies = LastGoodModels(settings.state_dir)
        self.setup = self.model_copies.set_up(settings)

    def _watch(self) -> None:
        retry_at = 0.0
        while True:
            kind = "config" if self._asked.wait(POLL_SECONDS) else "model"
            if kind == "config":
                self._asked.clear()
            elif not self._models_changed():
                if self._copy_trouble and time.monotonic() > retry_at:
                    retry_at = time.monotonic() + KEEP_RETRY_SECONDS
                    self._keep(self._earlier)
                continue
            try:
                self._update(kind)
            except Exception as error:
                bug = not isinstance(error, UserError)
                log.error("the new %s is refused: %s", kind, error, exc_info=bug)
                if kind == "config":
                    self._config.refuse(self.setup.settings.state_dir)
                    self._config_refused = True
                self.refused[kind] += 1

    def _models_changed(self) -> bool:
        versions = _file_versions(self.setup.settings)
        if versions == self._versions:
            return False
        time.sleep(SETTLE_SECONDS)
        return versions == _file_versions(self.setup.settings)

    def _update(self, kind: str) -> None:
        old = self.setup
        settings = self._config.load() if kind == "config" else old.settings
        if fixed := [k for k in NEED_A_RESTART if getattr(settings, k) != getattr(old.settings, k)]:
            raise UserError(f"a change to {' or '.join(fixed)} needs a restart")
        before, versions = self._versions, _file_versions(settings)
        self._versions = {path: versions.get(path, version) for path, version in before.items()}
        new = self.model_copies.set_up(settings)
        self._versions = versions
        files = settings.model_files()
        untouched = {key for key, path in files.items() if before.get(path) == versions[path]}
        if kind == "config" or new.digests != old.digests:
            self._keep(old.digests.values())
            self._mailbox.post(partial(self._adopt, new))
            self.accepted[kind] += 1
        self.setup = new
        self._report(untouched & old.refusals.keys())
        if kind == "config":
            self._config.accept(settings.state_dir)
            self._config_refused = False

    def _report(self, known: Collection[str]) -> None:
        for key, why in self.setup.refusals.items():
            if key not in known:
                model = self.setup.models[key].id
                log.error("%s: file refused, the last good model (%s) goes on: %s", key, model, why)
                self.refused["model"] += 1

    def _keep(self, earlier: Collection[str]) -> None:
        """A kill before the next snapshot would replay the log under the `earlier` models."""
        self._earlier = set(earlier)
        try:
            self.model_copies.keep(self._earlier)
            self._copy_trouble = ""
        except OSError as error:
            self._copy_trouble = f"no copy of the last good models is kept ({error.strerror})"
            log.error("%s", self._copy_trouble, extra=about("copies"))


def _file_versions(settings: Settings) -> _FileVersions:
    versions: _FileVersions = dict.fromkeys(settings.model_files().values())
    for path in versions:
        with suppress(OSError):
            stat = path.stat()
            versions[path] = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return versions
