"""Cutting diverged transactions off a binlog, and saving them first."""

import os
from itertools import count
from pathlib import Path

import pytest

from pilotage.engines.mysql.gtid import LARGEST, GtidSet
from pilotage.engines.mysql.pilot.binlog import reader
from pilotage.engines.mysql.pilot.binlog import rewind as module
from pilotage.engines.mysql.pilot.binlog.rewind import rescue, rewind
from pilotage.pilot import durable

A = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"
B = "bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb"
C = "cccccccc-cccc-cccc-cccc-cccccccccccc"
OTHERS = GtidSet.parse(f"{B}:7:epoch:300-301:a_tag_of_the_greatest_length_032:1-{LARGEST}")
# CLOSED holds A:1-7 and all of OTHERS. KILLED holds A:8, a heartbeat and A:9-10. RELAY holds A:11-12.
CLOSED, KILLED, RELAY = (
    Path(__file__).with_name(f"{name}.binlog").read_bytes() for name in ("closed", "killed", "relay")
)
AT = {8: 420, "beat": 694, 9: 930, 10: 1204}
FILES = {
    "auto.cnf": b"[auto]\n",
    "binlog.000001": CLOSED,
    "binlog.000002": KILLED,
    "binlog.index": b"./binlog.000001\n./binlog.000002\n",
    "relay.000001": RELAY[:369],
    "relay.index": b"./relay.000001\n",
}


def keep(intervals):
    return GtidSet.parse(f"{A}:{intervals}") | OTHERS


def fill(data, changes=()):
    for name, content in (FILES | dict(changes)).items():
        (data / name).unlink(missing_ok=True)
        if content is not None:
            (data / name).write_bytes(content)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def cut_at(offset):
    return {"binlog.000001": CLOSED, "binlog.000002": KILLED[:offset], "binlog.index": FILES["binlog.index"]}


def damaged(content, at):
    return content[:at] + b"\xee" + content[at + 1 :]


def saved(result):
    with reader.opened(Path(result.file)) as file:
        assert file.head()[1:] == (False, False, GtidSet())
        found = list(file.transactions())
    assert all(transaction.whole for transaction in found) and result.count == len(found)
    return [transaction.number for transaction in found]


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    fill(tmp_path / "data")
    return tmp_path / "data"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "rescued"


@pytest.mark.parametrize("first", [8, 9, 10])
def test_rewind_cuts_at_the_first_lacking_transaction(data, first):
    assert rewind(data, keep(f"1-{first - 1}"))
    assert contents(data) == cut_at(AT[first])


def test_rewind_cuts_through_kept_heartbeats_and_a_torn_tail(data):
    fill(data, {"binlog.000002": KILLED[:-9]})
    assert rewind(data, keep("1-7:beat:1-70001"))
    assert contents(data) == cut_at(AT[8])


@pytest.mark.parametrize(
    ("intervals", "changes", "cause"),
    [
        (f"1-{LARGEST}", {}, ""),
        ("1-6", {}, "earlier binlog"),
        ("1-8:10", {}, "comes after"),
        ("1-8", {"binlog.000002": KILLED[:21] + b"\0" + KILLED[22:]}, "closed cleanly"),
        ("1-8", {"binlog.000002": KILLED + CLOSED[3474:]}, "being closed"),
        ("1-8", {"binlog.000002": damaged(KILLED, 1500)}, "checksum"),
        ("1-8:10", {"binlog.000002": damaged(KILLED, AT[10] + 11)}, "wrong size"),
        ("1-8", {"binlog.000002": None}, "binlog.index"),
        ("1-8", {"binlog.000003": KILLED}, "binlog.index"),
        ("1-8", {"binlog.index": b""}, "binlog.index"),
        ("1-8", {"binlog.index": None}, "binlog.index"),
    ],
)
def test_rewind_changes_nothing_with_nothing_to_cut_or_in_doubt(data, caplog, intervals, changes, cause):
    fill(data, changes)
    before = contents(data)
    assert not rewind(data, keep(intervals))
    assert contents(data) == before
    assert cause in caplog.text if cause else not caplog.text


class Died(BaseException):
    pass


def die_at(step, patch):
    calls = count()

    def dying(real):
        def call(*args, **options):
            if next(calls) == step:
                raise Died
            return real(*args, **options)

        return call

    for owner, name in [(Path, "unlink"), (os, "truncate"), (durable, "sync")]:
        patch.setattr(owner, name, dying(getattr(owner, name)))


@pytest.mark.parametrize("step", range(7))
def test_rewind_can_die_before_any_write_and_run_again(data, monkeypatch, step):
    with monkeypatch.context() as patch, pytest.raises(Died):
        die_at(step, patch)
        rewind(data, keep("1-8"))
    left = contents(data)
    assert "auto.cnf" not in left or left == FILES
    rewind(data, keep("1-8"))
    assert contents(data) == cut_at(AT[9])


def test_rescue_saves_the_lacking_transactions_byte_for_byte(data, folder):
    result = rescue(data, keep("1-7"), folder)
    assert (saved(result), result.gtids) == ([8, 9, 10], f"{A}:8-10")
    assert Path(result.file).read_bytes().endswith(KILLED[AT[8] : AT["beat"]] + KILLED[AT[9] :])
    assert contents(data) == FILES


def test_rescue_takes_each_once_from_earlier_binlogs_and_relay_logs(data, folder):
    fill(data, {"relay.999999": RELAY[:-1], "relay.1000000": RELAY[:642] + KILLED[AT[9] :]})
    assert saved(rescue(data, keep("1-5:8"), folder)) == [6, 7, 9, 10, 11]


def test_rescue_walks_back_no_further_than_it_needs(data, folder):
    fill(data, {"binlog.000001": RELAY})
    assert saved(rescue(data, keep("1-9"), folder)) == [10]


def test_heartbeats_and_empty_transactions_are_not_worth_a_rescue(data, folder):
    assert rescue(data, keep(f"1-{LARGEST}") - GtidSet.parse(f"{B}:7:epoch:300-301"), folder) is None
    assert not folder.exists()


def test_the_same_rescue_makes_one_file_and_another_does_not_replace_it(data, folder):
    first = rescue(data, keep("1-7:10"), folder)
    assert rescue(data, keep("1-7:10"), folder) == first
    second = rescue(data, keep("1-7:9"), folder)
    assert (saved(first), saved(second), len(contents(folder))) == ([8, 9], [8, 10], 2)


@pytest.mark.parametrize(
    ("changes", "numbers"),
    [
        ({"binlog.000001": None, "binlog.index": None}, [8, 9, 10]),
        ({"binlog.000002": b""}, [7]),
        ({"binlog.000002": damaged(KILLED, 1100)}, [7, 8, 10]),
        ({"binlog.000001": None, "binlog.000002": bytes(500) + KILLED[500:], "relay.000001": None}, [9, 10]),
    ],
)
def test_rescue_saves_what_can_be_read(data, folder, changes, numbers):
    fill(data, changes)
    (data / "binlog.000003").symlink_to("gone")
    assert saved(rescue(data, keep("1-6"), folder)) == numbers


def test_a_rescue_that_cannot_be_made_durable_fails_and_leaves_no_file(data, folder, monkeypatch):
    def full(path):
        raise OSError("No space left on device")

    monkeypatch.setattr(durable, "sync", full)
    with pytest.raises(OSError, match="No space"):
        rescue(data, keep("1-7"), folder)
    assert contents(folder) == {}


def test_a_long_gtid_set_is_abridged(data, folder, monkeypatch):
    monkeypatch.setattr(module, "GTIDS_LIMIT", 44)
    result = rescue(data, keep("2:4:6"), folder)
    assert (result.gtids, result.count) == (f"{A}:1:3:...", 7)


@pytest.mark.parametrize(
    ("holds", "changes", "expected"),
    [
        (f"{A}:1-10", {}, ""),
        (f"{A}:1-10,{C}:1-9", {}, f"{C}:1-9"),
        ("", {"binlog.000001": None}, f"{A}:6-7"),
        (f"{A}:1-10", {"binlog.000002": damaged(KILLED, 1500)}, f"{A}:10"),
    ],
    ids=["all in the binlogs", "set by a dump", "purged", "damaged"],
)
def test_what_no_log_can_save_is_named(data, holds, changes, expected):
    fill(data, changes)
    assert module.unsavable(data, keep("1-5"), GtidSet.parse(holds)) == GtidSet.parse(expected)
