"""Subscriptions that bring each message once.

A broker may deliver a message once for every filter that it matches, and a reading without a
timestamp cannot be told from its copy. So filters that overlap are replaced by one that covers
them, and the decoder drops whatever else that lets in.
"""

from collections.abc import Iterable
from itertools import zip_longest

from paho.mqtt.matcher import MQTTMatcher


def disjoint(filters: Iterable[str]) -> list[str]:
    """Filters that match all that these do, and of which no two match the same topic.

    >>> disjoint(["mine/+/ch4", "mine/face7/+", "mine/face7/ch4", "shaft/air"])
    ['mine/+/+', 'shaft/air']
    """
    unique = sorted(set(filters))
    patterns: list[list[str]] = []
    for levels in (each.split("/") for each in unique if "+" in each or "#" in each):
        while other := next((each for each in patterns if _cover(levels, each)), None):
            patterns.remove(other)
            levels = _cover(levels, other)
        patterns.append(levels)
    wide = ["/".join(levels) for levels in patterns]
    index = Index((each, each) for each in wide)
    exact = [each for each in unique if not index.match(each)]  # a cover matches a wildcard too
    return sorted(wide + exact)


class Index:
    """Which names' filters match a topic, at a cost that does not grow with their number.

    >>> Index([("mine/+", "any"), ("mine/a", "a"), ("mine/b", "b")]).match("mine/a")
    ('a', 'any')
    """

    def __init__(self, filters_and_names: Iterable[tuple[str, str]]) -> None:
        names: dict[str, list[str]] = {}
        self._tree = MQTTMatcher()  # type: ignore[no-untyped-call]
        for topic_filter, name in filters_and_names:
            self._tree[topic_filter] = listed = names.setdefault(topic_filter, [])
            listed.append(name)

    def match(self, topic: str) -> tuple[str, ...]:
        matches = self._tree.iter_match(topic)  # type: ignore[no-untyped-call]
        return tuple(sorted({name for listed in matches for name in listed}))


def _cover(one: list[str], other: list[str]) -> list[str]:
    """A filter that matches all that these two do. It is empty if no topic matches both."""
    if one[0] != other[0] and "$" in (one[0][:1], other[0][:1]):
        return []  # no wildcard matches a first level such as $SYS
    levels: list[str] = []
    for a, b in zip_longest(one, other):
        if "#" in (a, b):  # a/# matches a too
            return [*levels, "#"]
        if None in (a, b) or (a != b and "+" not in (a, b)):
            return []
        levels.append(a if a == b else "+")
    return levels
