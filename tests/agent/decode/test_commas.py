import pytest

from firedamp.config import SensorConfig
from firedamp.decode import Decoder
from firedamp.events import Reading

CO = {"unit": "ppm", "limits": {"alarm": 24}}
METHANE = {"unit": "%", "limits": {"alarm": 1.0, "cut": 1.5}}


@pytest.mark.parametrize(
    ("config", "sent", "expected"),
    [
        (CO, "1,234", "unclear comma"),
        (CO, "1,234 ppm", "unclear comma"),
        (CO | {"decimal": "point"}, "1,234", 1234),
        (CO | {"decimal": "point"}, "1,234.5", 1234.5),
        (CO | {"decimal": "comma"}, "1,234", 1.234),
        (CO | {"range": (0, 1000)}, "1,234", 1.234),
        (CO, "1,23", 1.23),
        (CO, "0,234", 0.234),
        (CO, "30,125", 30.125),
        (METHANE, "1,234", 1.234),
        (METHANE | {"limits": {"cut": 1.5}}, "1,234", 1.234),
    ],
)
def test_a_comma_that_may_group_thousands_never_hides_an_exceedance(config, sent, expected):
    decoder = Decoder({"gas": SensorConfig(topic="t", **config)})
    for payload in sent, f'{{"value": "{sent}"}}':
        [event] = decoder.decode("t", payload.encode(), 0.0, 0.0, False, False)
        assert (event.value if isinstance(event, Reading) else event.reason) == expected
