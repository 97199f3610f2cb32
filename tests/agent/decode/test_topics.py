from itertools import product

from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from firedamp.decode.topics import disjoint

TOPICS = ["/".join(t) for n in range(1, 5) for t in product(["a", "b", "$s"], repeat=n)]
FILTERS = st.builds(
    lambda levels, rest: "/".join(levels + rest) or "#",
    st.lists(st.sampled_from(["a", "b", "+", "$s"]), max_size=3),
    st.sampled_from([[], ["#"]]),
)


@given(st.lists(FILTERS, max_size=5))
def test_every_wanted_topic_matches_exactly_one_subscription(wanted):
    merged = disjoint(wanted)
    for topic in TOPICS:
        if any(topic_matches_sub(each, topic) for each in wanted):
            assert sum(topic_matches_sub(each, topic) for each in merged) == 1


def test_filters_that_do_not_overlap_are_not_widened():
    filters = ["$SYS/load", "+/load", "mine/+/ch4", "mine/+/co", "shaft/air/#"]
    assert disjoint(filters) == filters
