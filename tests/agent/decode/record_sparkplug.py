"""Writes sparkplug.json: payloads from pysparkplug, an encoder that shares no code with ours.

It needs paho 1, so it runs in an environment of its own:

    uv run --no-project --with pysparkplug==0.6.1 python tests/agent/decode/record_sparkplug.py
"""

import json
from pathlib import Path

T = 1_772_352_000_000


def payloads():
    import pysparkplug as spb
    from pysparkplug import DataType as Type
    from pysparkplug._protobuf import Payload

    def metric(name, kind, value, alias=None, at=0, **more):
        return spb.Metric(T + 1000 * at, name, kind, value=value, alias=alias, **more)

    def session(number):
        return metric("bdSeq", Type.INT64, number)

    def data(*metrics, seq=2, at=10):
        return spb.DData(T + 1000 * at, seq, metrics).encode(include_dtypes=False)

    def ch4(value, at=10, alias=1, **more):
        return metric(None, Type.FLOAT, value, alias, at, **more)

    def birth(ch4_alias, co_alias, at=0):
        metrics = (
            metric("Gas/CH4", Type.FLOAT, 0.7, ch4_alias, at - 3600),
            metric("Gas/CO", Type.DOUBLE, 12.5, co_alias, at),
            metric("Pressure", Type.INT16, -5, 0, at),
            metric("State", Type.UINT8, 0, 3, at),
            metric("Serial", Type.STRING, "KJ-90", 4, at),
        )
        return spb.DBirth(T + 1000 * at, 1, metrics).encode(include_dtypes=True)

    def edited(content, edit):
        """For what pysparkplug's classes cannot say, through Eclipse Tahu's generated ones."""
        payload = Payload.FromString(content)
        edit(payload.metrics[0])
        return payload.SerializeToString()

    def quality(code):
        def edit(first):
            first.properties.keys.append("Quality")
            first.properties.values.add(type=Type.INT32, int_value=code)

        return edit

    def template(value, **declared):
        payload = Payload(timestamp=T, seq=2)
        head = payload.metrics.add(alias=9, **declared)
        head.template_value.metrics.add(name="Drift", int_value=value)
        if declared:
            head.template_value.metrics[0].datatype = Type.INT16
        return payload.SerializeToString()

    pressure = data(metric(None, Type.INT16, -87, 0, 10))
    kinds = {
        Type.INT8: -128,
        Type.INT16: -87,
        Type.INT32: -70_000,
        Type.INT64: -5_000_000_000,
        Type.UINT8: 200,
        Type.UINT16: 65_449,
        Type.UINT32: 4_294_967_209,
        Type.UINT64: 2**63,
        Type.FLOAT: 0.42,
        Type.DOUBLE: 0.1,
        Type.BOOLEAN: True,
        Type.STRING: "0.5",
        Type.BYTES: b"1",
    }
    every_kind = tuple(metric(kind.name, kind, value) for kind, value in kinds.items())
    rebirth = metric("Node Control/Rebirth", Type.BOOLEAN, True)
    node = (session(5), metric("Supply", Type.FLOAT, 24.0, 7))
    return {
        "node birth": spb.NBirth(T, 0, node).encode(include_dtypes=True),
        "birth": birth(1, 2),
        "birth with aliases swapped": birth(2, 1, at=5),
        "birth of every kind": spb.DBirth(T, 1, every_kind).encode(include_dtypes=True),
        "birth of a template": template(3, name="Head", datatype=19),
        "template": template(65_449),
        "ch4": data(ch4(0.42)),
        "ch4 by name": data(metric("Gas/CH4", Type.FLOAT, 0.42, at=10)),
        "ch4 after a gap": data(ch4(0.42), seq=40),
        "ch4 and a new alias": data(ch4(0.42), ch4(9.0, alias=77)),
        "ch4 and a new alias after a gap": data(ch4(0.42), ch4(9.0, alias=77), seq=40),
        "ch4 of good quality": edited(data(ch4(0.42)), quality(192)),
        "ch4 of stale quality": edited(data(ch4(0.42)), quality(500)),
        "null": data(ch4(None)),
        "nan": data(ch4(float("nan"))),
        "history": data(
            ch4(0.3), ch4(None, 4, is_historical=True), ch4(1.4, 2, is_historical=True)
        ),
        "pressure in 16 bits": pressure,
        "pressure in 32 bits": edited(pressure, lambda m: setattr(m, "int_value", 4_294_967_209)),
        "state 2": data(metric(None, Type.UINT8, 2, 3, 5)),
        "state 3": data(metric(None, Type.UINT8, 3, 3, 5)),
        "death": spb.DDeath(T, 2).encode(),
        "node death": spb.NDeath(None, session(5)).encode(include_dtypes=True),
        "earlier node death": spb.NDeath(None, session(4)).encode(include_dtypes=True),
        "rebirth": spb.NCmd(T, (rebirth,)).encode(include_dtypes=True),
    }


if __name__ == "__main__":
    recorded = {name: content.hex() for name, content in payloads().items()}
    Path(__file__).with_name("sparkplug.json").write_text(json.dumps(recorded, indent=1) + "\n")
