import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import LARGEST, GtidSet

A = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"
B = "bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb"
SOURCES = [(A, ""), (A, "beat"), (B, ""), (B, "_t1")]
NUMBERS = [*range(1, 9), LARGEST - 1, LARGEST]

seeded = settings(derandomize=True, deadline=None, database=None)
models = st.sets(st.tuples(st.sampled_from(SOURCES), st.sampled_from(NUMBERS)), max_size=30)


def build(model):
    return GtidSet.parse(",".join(f"{u}:{tag}:{n}" if tag else f"{u}:{n}" for (u, tag), n in sorted(model)))


@seeded
@given(models, models)
def test_operators_agree_with_python_sets(left, right):
    assert build(left) | build(right) == build(left | right)
    assert hash(build(left) | build(right)) == hash(build(left | right))
    assert build(left) - build(right) == build(left - right)
    assert (build(left) <= build(right)) == (left <= right)
    assert build(left & right) <= build(right)
    assert (build(left) == build(right)) == (left == right)


@seeded
@given(models)
def test_queries_agree_with_python_sets(model):
    gtids = build(model)
    assert (gtids.count(), bool(gtids)) == (len(model), bool(model))
    assert list(gtids) == [GtidSet.of(uuid, number, tag=tag) for (uuid, tag), number in sorted(model)]
    assert heartbeat.without_heartbeats(gtids) == build({gtid for gtid in model if gtid[0][1] != "beat"})
    for uuid, tag in SOURCES:
        numbers = {number for source, number in model if source == (uuid, tag)}
        assert {number for number in NUMBERS if gtids.has(uuid, number, tag)} == numbers
        assert gtids.highest(uuid, tag) == max(numbers, default=0)


@seeded
@given(models)
def test_text_round_trips(model):
    text = str(build(model))
    assert GtidSet.parse(text) == build(model)
    assert GtidSet.parse(f" {text.upper()}\n".replace(",", ",\n")) == build(model)


def test_text_is_written_as_mysql_writes_it():
    assert str(GtidSet.parse(f"{B}:7,{A}:beat:2:1,\n{A}:5:1-3:2")) == f"{A}:1-3:5:beat:1-2,{B}:7"


def test_huge_intervals_are_not_enumerated():
    left = GtidSet.of(A, 1, LARGEST) - GtidSet.of(A, 5)
    assert (str(left), left.count()) == (f"{A}:1-4:6-{LARGEST}", LARGEST - 1)


@pytest.mark.parametrize("word", ["", "0", "3-2", "1-", "-1", "1x", "a-b", "t" * 33, str(LARGEST + 1)])
def test_bad_intervals_and_tags_are_refused(word):
    with pytest.raises(ValueError, match="neither an interval nor a tag"):
        GtidSet.parse(f"{A}:{word}")


@seeded
@given(st.lists(st.sampled_from([A, f"{B}:", ":", ",", "-", "\n", "1", "0", "tag"]) | st.text(max_size=2)))
def test_garbage_is_refused_or_round_trips(pieces):
    try:
        gtids = GtidSet.parse("".join(pieces))
    except ValueError as error:
        assert "in a GTID set" in str(error)
    else:
        assert GtidSet.parse(str(gtids)) == gtids
