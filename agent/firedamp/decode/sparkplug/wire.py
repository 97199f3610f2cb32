"""Sparkplug B's protobuf payload, or as much of it as readings need."""

import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

from firedamp.decode.format import ABSENT, MAX_DEPTH, MAX_PAYLOAD_BYTES, Reason, Unreadable, limited

REBIRTH = "Node Control/Rebirth"
_COMPRESSED = b"SPBV1.0_COMPRESSED"
_ZLIB_OR_GZIP, _RAW_DEFLATE = 32 + zlib.MAX_WBITS, -zlib.MAX_WBITS
_BOOLEAN = 11
_BITS = dict(enumerate((8, 16, 32, 64) * 2, start=1))  # by datatype
_UNSIGNED = range(5, 9)

# Field numbers from sparkplug_b.proto. Declared here, the schema needs no generated code, which
# would tie the agent to one release of protobuf. Text is read as bytes, so that a name in a bad
# encoding spoils only its own metric.
_SCHEMA = {
    "Payload": {
        1: "uint64 timestamp",
        2: "repeated Metric metrics",
        3: "uint64 seq",
        4: "bytes uuid",
        5: "bytes body",
    },
    "Metric": {
        1: "bytes name",
        2: "uint64 alias",
        3: "uint64 timestamp",
        4: "uint32 datatype",
        5: "bool is_historical",
        7: "bool is_null",
        9: "PropertySet properties",
        10: "uint32 int_value",
        11: "uint64 long_value",
        12: "float float_value",
        13: "double double_value",
        14: "bool boolean_value",
        15: "bytes string_value",
        18: "Template template_value",
    },
    "PropertySet": {1: "repeated bytes keys", 2: "repeated PropertyValue values"},
    "PropertyValue": {3: "uint32 int_value", 4: "uint64 long_value"},
    "Template": {2: "repeated Metric metrics", 5: "bool is_definition"},
}


def _payload_class() -> Any:
    file: Any = descriptor_pb2.FileDescriptorProto(name="sparkplug_b.proto")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for number, declared in fields.items():
            *repeated, kind, name = declared.split()
            label = "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"
            field = message.field.add(name=name, number=number, label=label)
            if kind in _SCHEMA:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = field.Type.Value(f"TYPE_{kind.upper()}")
            if name == "int_value":
                message.oneof_decl.add(name="value")
            if name.endswith("_value"):
                field.oneof_index = 0
    return message_factory.GetMessages([file])["Payload"]


_Payload = _payload_class()


class Metric(NamedTuple):
    name: str
    alias: int | None
    member: str
    """Its path within a template, such as `/Head/CH4`. The name and alias are the template's."""
    datatype: int
    value: Any
    """None for a null, and `ABSENT` for a kind of value that is no reading, such as a file."""
    stamp: int | None
    historical: bool
    quality: int | None
    guessed: bool = False
    """Its name comes from a birth that a later one may have replaced unheard."""


class Payload(NamedTuple):
    stamp: int | None
    sequence: int | None
    metrics: list[Metric]


def parse(content: bytes) -> Payload:
    """Raises `Unreadable`."""
    payload = _decode(content)
    if payload.uuid == _COMPRESSED:
        inner = _decode(_inflate(payload.body))
        if inner.uuid == _COMPRESSED:
            raise Unreadable(Reason.TOO_DEEP)
        # Some encoders put the timestamp and the sequence number on the envelope only.
        del payload.metrics[:]
        payload.body = b""
        payload.MergeFrom(inner)
    if payload.body and not payload.metrics:  # an encoding of the vendor's own
        raise Unreadable(Reason.NOT_SPARKPLUG)
    stamp = payload.timestamp or None
    metrics = limited(_metrics(payload, stamp))
    return Payload(stamp, payload.seq if payload.HasField("seq") else None, metrics)


def signed(value: Any, datatype: int) -> Any:
    """Integers travel unsigned. Encoders differ on whether they extend the sign to 32 bits.

    >>> signed(4294967209, datatype=2), signed(65449, datatype=2), signed(65449, datatype=6)
    (-87, -87, 65449)
    """
    if type(value) is not int:
        return value
    span = 1 << _BITS.get(datatype, 32 if value < 1 << 32 else 64)
    half = 0 if datatype in _UNSIGNED else span // 2
    return (value + half) % span - half


def rebirth_command(wall: float) -> bytes:
    stamp = max(0, int(wall * 1000))
    payload = _Payload(timestamp=stamp)
    payload.metrics.add(
        name=REBIRTH.encode(), timestamp=stamp, datatype=_BOOLEAN, boolean_value=True
    )
    content: bytes = payload.SerializeToString()
    return content


def _decode(content: bytes) -> Any:
    if len(content) > MAX_PAYLOAD_BYTES:
        raise Unreadable(Reason.TOO_LARGE)
    try:
        return _Payload.FromString(content)
    except DecodeError:
        raise Unreadable(Reason.NOT_SPARKPLUG) from None


def _inflate(body: bytes) -> bytes:
    """Eclipse Tahu's DEFLATE or GZIP. It stops one byte past the limit, whatever the body holds."""
    for window_bits in _ZLIB_OR_GZIP, _RAW_DEFLATE:
        inflater = zlib.decompressobj(window_bits)
        try:
            content = inflater.decompress(body, MAX_PAYLOAD_BYTES + 1)
        except zlib.error:
            continue
        if inflater.eof or len(content) > MAX_PAYLOAD_BYTES:
            return content
    raise Unreadable(Reason.NOT_SPARKPLUG)


def _metrics(payload: Any, stamp: int | None) -> Iterator[Metric]:
    for each in payload.metrics:
        alias = each.alias if each.HasField("alias") else None
        whole = Metric(_text(each.name), alias, "", 0, None, stamp, False, None)
        yield from _flatten(each, whole, depth=1)


def _flatten(metric: Any, within: Metric, depth: int) -> Iterator[Metric]:
    """The metric and, if it is a template, its members, which inherit what they do not say."""
    if depth > MAX_DEPTH:
        raise Unreadable(Reason.TOO_DEEP)
    field = metric.WhichOneof("value")
    quality = _quality(metric.properties) if metric.HasField("properties") else None
    flat = Metric(
        within.name,
        within.alias,
        within.member,
        metric.datatype,
        None if metric.is_null else _value(metric, field),
        metric.timestamp or within.stamp,
        metric.is_historical or within.historical,
        within.quality if quality is None else quality,
    )
    yield flat
    if field == "template_value" and not metric.template_value.is_definition:
        for each in metric.template_value.metrics:
            member = flat._replace(member=f"{flat.member}/{_text(each.name)}")
            yield from _flatten(each, member, depth + 1)


def _value(metric: Any, field: str | None) -> Any:
    if field is None or field == "template_value":
        return ABSENT
    value = getattr(metric, field)
    if field == "float_value":
        # Widened as it is, a float's 0.7 is 0.699999988, and would not reach a limit of 0.7.
        return float(str(np.float32(value)))
    return _text(value) if field == "string_value" else value


def _quality(properties: Any) -> int | None:
    each = dict(zip(properties.keys, properties.values, strict=False)).get(b"Quality")
    field = each and each.WhichOneof("value")
    return getattr(each, field) if field else None


def _text(content: bytes) -> str:
    # Cut short, since each member of a template repeats its name, and births are stored.
    return content[:256].decode(errors="replace").strip()
