"""The broker, the HTTP listener and the store."""

from contextlib import suppress
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import BeforeValidator, ByteSize, Field, SecretStr, field_validator, model_validator

from firedamp.config.section import ConfigPath, Duration, Section, must

PORTS = {"mqtt": 1883, "mqtts": 8883}
MIN_STORE_BYTES = 1_000_000


def _as_typed(password: object) -> object:
    """Other text loses the spaces around it."""
    return SecretStr(password) if isinstance(password, str) else password


class MqttConfig(Section):
    url: str = "mqtt://127.0.0.1:1883"
    username: str | None = None
    password: Annotated[SecretStr, BeforeValidator(_as_typed)] | None = None
    password_file: ConfigPath | None = None
    ca_file: ConfigPath | None = None
    """A private CA to trust in place of the system's."""
    cert_file: ConfigPath | None = None
    key_file: ConfigPath | None = None
    client_id: str | None = Field(None, min_length=1, max_length=200)
    """Default: `firedamp-GATEWAY`, and `-trial` in a trial. The broker's session is under it."""
    protocol: Annotated[Literal["auto", "5", "3.1.1"], BeforeValidator(str)] = "auto"
    keepalive: Duration = Field(15.0, ge=1, le=65_535)
    session_expiry: Duration = Field(2.0**32 - 1, ge=1, lt=2**32)
    """The default means never, since a broker may time a session by a clock that is later set."""
    shed_after: Duration = 30.0
    """How long readings may keep the agent fully busy before it sheds forecasts."""

    @field_validator("url")
    @classmethod
    def _broker_address(cls, url: str) -> str:
        # No message may quote the URL, since a mistaken one can hold a password.
        if ":" in url.rpartition("@")[0].split("//", 1)[-1]:
            raise ValueError("it holds a password: use password_file or FIREDAMP_MQTT__PASSWORD")
        try:
            parts = urlsplit(url)
            sound = parts.scheme in PORTS and parts.port != 0 and parts.path in ("", "/")
            sound = sound and bool((parts.hostname or "").encode("idna"))
        except ValueError:
            sound = False
        if not sound or parts.query or parts.fragment or " " in url:
            raise ValueError("write it as mqtt://HOST:1883, or mqtts://HOST:8883 for TLS")
        return url

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if (self.password or self.password_file) and not self.user:
            raise ValueError("a password needs a username")
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError("certificates are used only with an mqtts:// url")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    @property
    def tls(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        parts = urlsplit(self.url)
        return parts.port or PORTS[parts.scheme]

    @property
    def user(self) -> str | None:
        return self.username or unquote(urlsplit(self.url).username or "") or None


def _split_address(listen: str) -> tuple[str, int]:
    """The host is required, since ":9750" means every interface to some programs and not to others.

    >>> _split_address("127.0.0.1:9750"), _split_address("[::1]:80")
    (('127.0.0.1', 9750), ('::1', 80))
    """
    with suppress(ValueError):
        parts = urlsplit(f"//{listen}")
        host, port = parts.hostname, parts.port
        if host and port is not None and parts.netloc == listen and "@" not in listen:
            return host, port
    raise ValueError(
        f"{listen!r} is not HOST:PORT: write it as 127.0.0.1:9750, [::1]:9750 for IPv6, "
        "or 0.0.0.0:9750 for every interface"
    )


class HttpConfig(Section):
    listen: Annotated[str, must(_split_address)] = "127.0.0.1:9750"

    @property
    def address(self) -> tuple[str, int]:
        return _split_address(self.listen)


class StoreConfig(Section):
    max_age: Duration = 90 * 86400.0
    max_size: Annotated[
        ByteSize,
        must(
            lambda size: size >= MIN_STORE_BYTES,
            'it must be at least "1 MB"; a bare number is bytes',
        ),
    ] = ByteSize(1_000_000_000)
