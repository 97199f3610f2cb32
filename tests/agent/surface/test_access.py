import pytest

from firedamp.surface.access import GUESSES, Access
from rig.watch import ServedMine

ORDER = {"face": "f7", "sensor": "a", "limit": "cut", "id": 1, "name": "Li"}


def warned(folder, access):
    served = ServedMine(folder, access)
    served.face("f7").status().alarm("a", "warning")
    return served


def acknowledged(served):
    return bool(served.board()["attention"][0]["answers"])


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (ORDER, {"Origin": "http://other.example"}, 403),
        (ORDER, {"Origin": "null"}, 403),
        (ORDER, {"Sec_Fetch_Site": "same-site"}, 403),
        (ORDER, {"Content_Type": "text/plain"}, 415),
        (ORDER, {"Host": "other.example", "Origin": "http://other.example"}, 421),
        (ORDER, {"Host": "proxy"}, 403),
        (ORDER, {"X_Forwarded_For": "192.0.2.1"}, 403),
        (ORDER | {"name": " "}, {}, 400),
        (ORDER | {"note": "n" * 501}, {}, 400),
        (ORDER | {"id": "1"}, {}, 400),
        (ORDER | {"name": "\ud800"}, {}, 400),
        ("[" * 5000, {}, 400),
        (ORDER, {"Content_Length": "99999999"}, 413),
        (ORDER | {"id": 2**70}, {}, 409),
    ],
    ids=range(14),
)
def test_what_is_refused_acknowledges_nothing(tmp_path, body, headers, status):
    with warned(tmp_path, None) as served:
        assert served.request("/acknowledge", body, **headers)[0] == status
        assert not acknowledged(served)


def test_off_loopback_and_without_a_password_the_page_is_read_only(tmp_path):
    with warned(tmp_path, Access("0.0.0.0", None)) as served:
        for path in "/acknowledge", "/remove":
            assert "--operator-password-file" in served.request(path, ORDER)[1]
        assert not acknowledged(served)


def test_a_password_is_needed_once_it_is_set_and_cannot_be_guessed_quickly(tmp_path):
    with warned(tmp_path, Access("0.0.0.0", "瓦斯 7")) as served:
        tries = [*["wrong"] * GUESSES, "瓦斯 7"]
        answers = [served.acknowledge("f7", "a", 1, password=each)[0] for each in tries]
        assert (answers, acknowledged(served)) == ([*[403] * GUESSES, 429], False)
        served.now += 60
        assert served.acknowledge("f7", "a", 1, password="瓦斯 7")[0] == 200


def test_only_our_own_names_may_read_the_page(tmp_path):
    hosts = ["other.example", "Gas.Mine.example:9760", "watch:9760", "[::1]:80", "192.0.2.1", "[x"]
    with warned(tmp_path, Access("0.0.0.0", None, ["gas.mine.example"])) as served:
        answers = [served.request("/mine.json", Host=host)[0] for host in hosts]
    assert answers == [421, 200, 200, 200, 200, 400]
