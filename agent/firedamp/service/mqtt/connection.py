"""Reach the broker as the config says, and put into words why that fails."""

import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from firedamp.config.service import MqttConfig
from firedamp.errors import UserError
from firedamp.service.mqtt.client import MAX_PACKET_BYTES, TolerantClient
from firedamp.service.mqtt.reconnect import ReconnectPolicy
from firedamp.units import format_time

CONNECT_SECONDS = 10.0
FILTERS_PER_PACKET = 8
"""Some brokers take no more in one subscription."""
NEEDS_RETAIN = "the agent needs retained messages (in Mosquitto, retain_available true)"
NEEDS_QOS_1 = "the agent needs QoS 1 (in Mosquitto, max_qos 1 or 2)"
_FIXES = {0x9A: NEEDS_RETAIN, 0x9B: NEEDS_QOS_1}
_BAD_LOGIN, _NOT_AUTHORIZED = 0x86, 0x87
_NOT_YET_VALID, _EXPIRED = 9, 10  # OpenSSL's X509_V_ERR codes


def new_client(
    config: MqttConfig, client_id: str = "", *, v5: bool = True, persistent: bool = False
) -> TolerantClient:
    """A client with the login and TLS set up, not yet connected.

    A `persistent` one keeps its session, and leaves acknowledging and reconnecting to the caller.
    """
    client = TolerantClient(
        CallbackAPIVersion.VERSION2,
        client_id,
        clean_session=None if v5 else not persistent,
        protocol=MQTTv5 if v5 else MQTTv311,
        reconnect_on_failure=not persistent,
        manual_ack=persistent,
    )
    client.connect_timeout = CONNECT_SECONDS
    client.on_socket_open = _disable_nagle
    if config.user:
        client.username_pw_set(config.user, _password(config))
    if config.tls:
        client.tls_set_context(_tls(config))
    return client


@contextmanager
def connected(config: MqttConfig) -> Iterator[Client]:
    """For a command: a client that the broker has accepted, its network thread running.

    It has a session of its own, so it never disturbs a running agent. Its user data are the
    properties of the broker's answer. Raises a `UserError`.
    """
    policy = ReconnectPolicy(config)
    while True:
        client = new_client(config, v5=policy.v5)
        reason = _try_to_connect(client, config)
        if client.is_connected():
            break
        if not policy.fall_back(reason):
            raise UserError(explain_refusal(reason, config))
    client.loop_start()
    try:
        yield client
    finally:
        client.disconnect()
        client.loop_stop()


def explain_error(error: OSError, config: MqttConfig) -> str:
    """Why no connection came about."""
    if not isinstance(error, ssl.SSLError):
        return f"cannot reach the broker at {config.url}: {error.strerror or error}"
    if not isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"TLS with {config.url} failed ({error.reason or error.strerror}): "
            "check that this port speaks TLS, and mqtt.cert_file if it wants a client certificate"
        )
    fix = "check mqtt.ca_file and the host name"
    if error.verify_code in (_NOT_YET_VALID, _EXPIRED):
        fix = f"this machine's clock says {format_time(int(time.time()))}; is that wrong?"
    return f"TLS refused the certificate of {config.url} ({error.verify_message}): {fix}"


def explain_refusal(reason: ReasonCode | None, config: MqttConfig) -> str:
    """Why a connection was not accepted. `reason` is None if no answer came."""
    if reason is None:
        want = "a client certificate" if config.tls else "TLS (mqtts://)"
        return f"the broker at {config.url} hung up or did not answer: does it want {want}?"
    if reason.value in (_BAD_LOGIN, _NOT_AUTHORIZED):
        what = "the username or password" if config.user else "a login without a password"
        return f"the broker at {config.url} refused {what} ({reason})"
    return f"the broker at {config.url} refused the connection {explain_reason(reason)}"


def explain_reason(reason: ReasonCode) -> str:
    """The broker's reason in brackets, and the fix if one is known."""
    return f"({reason}): {_FIXES[reason.value]}" if reason.value in _FIXES else f"({reason})"


def explain_downgrade(topic_filter: str) -> str:
    return (
        f"the broker grants only QoS 0 on {topic_filter}, so readings are lost whenever the agent "
        "or its link is down: allow QoS 1 there"
    )


def max_packet_bytes(answer: Properties) -> int:
    return getattr(answer, "MaximumPacketSize", MAX_PACKET_BYTES)


def _try_to_connect(client: Client, config: MqttConfig) -> ReasonCode | None:
    answers: list[ReasonCode] = []

    def on_connect(
        _client: Client, _data: object, _flags: object, reason: ReasonCode, more: Properties | None
    ) -> None:
        answers.append(reason)
        client.user_data_set(more)

    client.on_connect = on_connect
    try:
        client.connect(config.host, config.port, int(config.keepalive))
    except OSError as error:
        raise UserError(explain_error(error, config)) from None
    deadline = time.monotonic() + CONNECT_SECONDS
    while not answers and time.monotonic() < deadline:
        if client.loop(0.5) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            break
    client.on_connect = None
    return answers[0] if answers else None


def _disable_nagle(_client: Client, _data: object, connection: Any) -> None:
    """Nagle's algorithm would hold each small packet for tens of milliseconds."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _password(config: MqttConfig) -> str | None:
    if config.password_file:
        return read_password(config.password_file, "mqtt.password_file")
    return config.password.get_secret_value() if config.password else None


def read_password(path: Path, setting: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        why = getattr(error, "strerror", "not UTF-8 text")
        raise UserError(f"{setting}: {path}: {why}") from None


def _tls(config: MqttConfig) -> ssl.SSLContext:
    key = "ca_file"
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
        # Python 3.13's strict mode refuses CAs that Mosquitto's own manual makes (no key usage).
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if config.cert_file:
            key = "cert_file or key_file"
            # Given no passphrase, OpenSSL would wait for one on the terminal.
            context.load_cert_chain(config.cert_file, config.key_file, password="")
    except ssl.SSLError:
        raise UserError(f"mqtt.{key}: not PEM, encrypted, or not a matching pair") from None
    except OSError as error:
        raise UserError(f"mqtt.{key}: {error.strerror}") from None
    return context
