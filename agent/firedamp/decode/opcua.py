"""OPC UA's JSON: PubSub messages (Part 14), DataValues (Part 6), and one message for each node.

The standard leaves out a status that is Good, and each layer of headers is optional. Keys are
matched in any letter case, since some stacks write them in camel case.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

from firedamp.config import SensorConfig
from firedamp.decode.document import children, parse
from firedamp.decode.format import MAX_NAME, Reason, Unreadable, limited
from firedamp.decode.json_format import TIME_KEYS, NamedRecordsFormat
from firedamp.decode.quality import NOT_GOOD, words
from firedamp.decode.values import code_of

GOOD = "Good"
_STATUS_CODE_TYPE = 19
_MAX_HEADERS = 32
_MAX_MEMBERS = 64
_GOOD_TEXT = words(r"\s*good|0x[0-3][0-9a-f]{7}$|0x[0-9a-f]{1,7}$")
_NO_TIME = "0001-01-01"
_VALUE_TIMES = ("sourcetimestamp", "servertimestamp")
_STATUS_KEYS, _CODE_KEYS = ("statuscode", "status"), ("symbol", "code")
_DATA_VALUE_KEYS = {"value", *_STATUS_KEYS, *_VALUE_TIMES}
_FIELD_KEYS = {"body", *_CODE_KEYS, *_DATA_VALUE_KEYS}
_READ_KEYS = {"nodeid", "messagetype", *TIME_KEYS, *_DATA_VALUE_KEYS}
_NO_MEMBER = words(
    r"value|body|code|symbol|status(code)?|.*timestamp|time|ts|.*picoseconds|(display)?name"
    r"|(ua|data|array)?type(id)?|dimensions|encoding(mask)?|datasetwriterid|sequencenumber"
)
"""The keys with which the standard wraps a value. Any other is a member of a structure."""
_Record = dict[str, Any]
_Wanted = Mapping[str, _Record]
"""By the name of a structure: the members that sensors read, each as an empty DataValue."""


class OpcUaFormat(NamedRecordsFormat):
    def __init__(self, sensors: Mapping[str, SensorConfig]) -> None:
        super().__init__(sensors)
        wanted: dict[str, _Record] = {}
        for config in sensors.values():
            name = config.value
            while name:
                name, _, member = name.rpartition(".")
                if member:
                    wanted.setdefault(name, {})[member] = {}
        self.parse = partial(self.parse, wanted=wanted)  # type: ignore[method-assign]

    @staticmethod
    def parse(payload: bytes, wanted: _Wanted | None = None) -> list[_Record]:
        """One record for each node or field, with the headers of its message.

        >>> [one] = OpcUaFormat.parse(b'{"Payload": {"ch4": {"Value": 0, "Status": 2156527616}}}')
        >>> one["name"], one["value"], one["status"]
        ('ch4', 0, '0x808A0000')
        """
        return limited(_records(parse(payload), {"status": GOOD}, "", wanted or {}))

    @classmethod
    def with_paths(cls, config: SensorConfig) -> SensorConfig:
        good = (GOOD, *config.good, *map(_status, config.good))
        status = {"quality": config.quality or "status", "good": good}
        return super().with_paths(config).model_copy(update=status)


def _records(node: Any, outer: _Record, within: str, wanted: _Wanted) -> Iterator[_Record]:
    """`within` holds the keys of a vendor's own that lead to the node, as in `face7`."""
    if type(node) is list:
        for each in node:
            yield from _records(each, outer, within, wanted)
        return
    if type(node) is not dict:
        if within:  # an item of an array
            return
        raise Unreadable(Reason.WRONG_FORMAT)
    keys = _lowered(node)
    if keys.get("messagetype") in ("ua-metadata", "ua-keepalive", "ua-status"):
        return
    headers = _with_headers(node, keys, outer)
    if "messages" in keys:
        yield from _records(keys["messages"], headers, within, wanted)
        return
    if type(payload := keys.get("payload")) is dict and "nodeid" not in _lowered(payload):
        node = payload
    elif keys.keys() & {"nodeid", "value", "sourcetimestamp"}:
        name = keys.get("nodeid", keys.get("name", keys.get("displayname", "")))
        yield from _field(_joined(within, _node_name(name)), node, headers, wanted)
        return
    elif within and dict not in map(type, node.values()):  # a structure that is sent bare
        node = wanted.get(within, {}) | node
    for key, field in node.items():
        keys = _lowered(field) if type(field) is dict else {}
        if type(field) is list or "nodeid" in keys or (keys and not keys.keys() & _FIELD_KEYS):
            yield from _records(field, headers, _joined(within, key), wanted)
        else:
            yield from _field(_joined(within, key), field, headers, wanted)


def _with_headers(node: _Record, keys: _Record, outer: _Record) -> _Record:
    """The plain keys of a message, which `where` may pick by, and its time and status."""
    plain = (
        (key, value)
        for key, value in node.items()
        if type(value) in (str, int) and key.lower() not in _READ_KEYS
    )
    headers = outer | dict(islice(plain, max(_MAX_HEADERS - len(outer), 0)))
    stamps = [_time(keys, key) for key in TIME_KEYS]
    headers["message_time"] = next(filter(None, stamps), outer.get("message_time"))
    headers["data_set_status"] = _status(*map(keys.get, _STATUS_KEYS), outer.get("data_set_status"))
    return headers


def _field(name: str, value: Any, outer: _Record, wanted: _Wanted) -> Iterator[_Record]:
    """Unwrap a DataValue and its Variant. A structure's or array's members share its status."""
    if type(value) is list:
        value = dict(islice(children(value), _MAX_MEMBERS))
    if type(value) is not dict:
        yield _finished(name, value, outer)
        return
    keys = _lowered(value)
    inner = keys.get("body", keys.get("value"))
    # A field that is not sent as a DataValue has its status code in place of a bad value.
    if _STATUS_CODE_TYPE in (keys.get("type"), keys.get("uatype")):
        inner, keys["code"] = None, inner
    status = _status(*map(keys.get, _STATUS_KEYS + _CODE_KEYS * (inner is None)), outer["status"])
    times = {key: stamp for key in _VALUE_TIMES if (stamp := _time(keys, key))}
    record = outer | times | {"status": status}
    yield from _field(name, inner, record, wanted)
    # The compact encoding omits a member that is 0, but a name may as well be misspelled.
    members = wanted.get(name, {}) if inner is None else {}
    if "nodeid" not in keys:
        members = members | {k: each for k, each in value.items() if not _NO_MEMBER.fullmatch(k)}
    for key, member in members.items():
        yield from _field(_joined(name, key), member, record, wanted)


def _finished(name: str, value: Any, outer: _Record) -> _Record:
    record = outer | {"name": name[:MAX_NAME], "value": value}
    source, server = (record.pop(key, None) for key in _VALUE_TIMES)
    sent = record.get("message_time") or server
    # A data set's status may be another field's. But a bad field is sent as 0, if at all.
    status = record.pop("data_set_status")
    if record["status"] == GOOD and status != GOOD:
        record["status"] = f"Uncertain ({status})" if value else status
    return record | {"time": source or server or sent, "message_time": sent}


def _joined(name: str, key: str) -> str:
    return ".".join(filter(None, (name, key[:MAX_NAME])))


def _status(*statuses: Any) -> str:
    """The first that is not good, as text, or else `GOOD`. A good code's two highest bits are 0."""
    for sent in statuses:
        if type(sent) is dict:
            text = _status(*map(_lowered(sent).get, (*_CODE_KEYS, "value")))
        else:
            text = f"0x{code % 2**32:08X}" if type(code := code_of(sent)) is int else str(sent)
        if sent is not None and not _GOOD_TEXT.match(text):
            return text if NOT_GOOD.search(text) else f"Uncertain ({text})"
    return GOOD


def _time(keys: _Record, key: str) -> Any:
    stamp = keys.get(key)
    return None if type(stamp) is str and stamp.startswith(_NO_TIME) else stamp


def _node_name(node_id: Any) -> str:
    """Before version 1.05, a NodeId was an object."""
    if type(node_id) is not dict:
        return str(node_id)
    keys = _lowered(node_id)
    kind = "s" if type(keys.get("id")) is str else "i"
    return f"ns={keys.get('namespace', 0)};{kind}={keys.get('id')}"


def _lowered(node: _Record) -> _Record:
    return {key.lower(): value for key, value in node.items()}
