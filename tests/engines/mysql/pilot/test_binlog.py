"""Reading binlogs, whole and damaged.

The fixtures were written by MySQL 8.4.2: a rotated binlog, the one after it, and a relay log.
"""

import io
import struct
import tracemalloc
from pathlib import Path
from zlib import crc32

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pilotage.engines.mysql.gtid import LARGEST, GtidSet
from pilotage.engines.mysql.pilot.binlog import reader
from pilotage.engines.mysql.pilot.binlog.reader import Binlog, BinlogError

A = "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"
B = "bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb"
LONG = f"{B}:a_tag_of_the_greatest_length_032:{LARGEST}"
CLOSED, KILLED, RELAY = (
    Path(__file__).with_name(f"{name}.binlog").read_bytes() for name in ("closed", "killed", "relay")
)

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def load(content):
    return Binlog(io.BytesIO(content))


def read(content):
    return list(load(content).transactions())


def event(kind, body):
    start = struct.pack("<IBIIIH", 0, kind, 1, len(body) + 23, 0, 0) + body
    return start + struct.pack("<I", crc32(start))


def build_transaction(*events):
    length = 83 + sum(map(len, events))
    body = b"\0" + b"\xaa" * 16 + struct.pack("<q24xBQ", 1, 254, length) + bytes(2)
    return event(33, body) + b"".join(events)


def test_reads_every_kind_of_transaction():
    found = read(CLOSED)
    assert [(str(transaction.gtid), transaction.start, transaction.empty) for transaction in found] == [
        (f"{A}:1", 158, False),  # DDL
        (f"{A}:2", 334, False),
        (f"{A}:3", 534, False),  # A row
        (f"{A}:beat:1", 808, True),
        (f"{B}:epoch:300", 1042, True),
        (LONG, 1278, False),
        (f"{B}:7", 1598, True),
        (f"{A}:4", 1820, False),  # XA PREPARE
        (f"{A}:5", 2200, False),  # XA COMMIT
        (f"{A}:6", 2365, False),  # Compressed
        (f"{A}:beat:70000", 2610, True),
        (f"{B}:epoch:301", 2846, True),
        (f"{A}:7", 3082, False),  # CREATE TABLE ... SELECT
    ]
    assert [transaction.end for transaction in found] == [transaction.start for transaction in found[1:]] + [
        3474
    ]
    assert all(transaction.whole for transaction in found)


def test_reads_the_head():
    previous = GtidSet.parse(f"{A}:1-7:beat:1:70000,{B}:7:epoch:300-301,{LONG}")
    assert load(KILLED).head()[1:] == (True, False, previous)
    assert load(CLOSED).head()[1:] == (False, False, GtidSet())
    assert load(RELAY).head().relay
    assert load(KILLED[:200]).head().previous is None


def test_reads_previous_gtids_with_no_tags():
    body = struct.pack("<Q16s5Q", 1, b"\xaa" * 16, 2, 1, 4, 9, 10)
    assert load(CLOSED[:127] + event(35, body)).head().previous == GtidSet.parse(f"{A}:1-3:9")


def test_a_relay_log_may_hold_a_transaction_that_was_sent_again():
    found = read(RELAY[:448] + RELAY[158:])
    assert [(transaction.number, transaction.whole) for transaction in found] == [
        (11, False),
        (11, True),
        (70002, True),
        (12, True),
    ]


@pytest.mark.parametrize("content", [CLOSED, KILLED, RELAY], ids=["closed", "killed", "relay"])
def test_every_truncation_keeps_just_the_transactions_that_fit(content):
    everything = read(content)
    for size in range(127):
        with pytest.raises(BinlogError):
            read(content[:size])
    for size in range(127, len(content)):
        found = read(content[:size])
        assert [transaction for transaction in found if transaction.whole] == [
            transaction for transaction in everything if transaction.end <= size
        ]
        assert all(transaction.whole for transaction in found[:-1])


def test_every_damaged_byte_is_noticed_and_costs_only_its_transaction():
    everything = read(KILLED)
    for at in range(len(KILLED)):
        damaged = KILLED[:at] + bytes([KILLED[at] ^ 0x10]) + KILLED[at + 1 :]
        with pytest.raises(BinlogError):
            read(damaged)
        assert list(load(damaged).salvage()) == [
            transaction for transaction in everything if not transaction.start <= at < transaction.end
        ]


@seeded
@given(st.sampled_from([0, 1, 2]), st.integers(0, 3500), st.integers(0, 300), st.binary(max_size=40))
def test_whatever_is_reported_whole_is_an_original_transaction(which, at, dropped, added):
    content = (CLOSED, KILLED, RELAY)[which]
    at %= len(content)
    damaged = content[:at] + added + content[at + dropped :]
    originals = {content[transaction.start : transaction.end] for transaction in read(content)}
    assert {
        damaged[transaction.start : transaction.end]
        for transaction in load(damaged).salvage()
        if transaction.whole
    } <= originals


@seeded
@given(st.sampled_from([(127, 420), (420, 499), (694, 785)]), st.integers(0, 300), st.binary(max_size=9))
def test_nonsense_with_a_good_checksum_raises_only_binlog_error(span, at, tail):
    start, end = span
    file = load(KILLED[:start] + event(KILLED[start + 4], KILLED[start + 19 : end - 4][:at] + tail))
    try:
        file.head()
        assert all(transaction.end <= start for transaction in file.transactions() if transaction.whole)
    except BinlogError as error:
        assert error.offset == start


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xfdbin" + CLOSED[4:], "encrypted"),
        (b"text" + CLOSED[4:], "magic"),
        (CLOSED[:122] + b"\0" + CLOSED[123:], "CRC32"),
        (CLOSED[:158] + bytes(100), "only 0 bytes"),
        (CLOSED[:158] + event(34, bytes(54)), "no GTID"),
        (CLOSED[:158] + CLOSED[235:], "outside any transaction"),
        (CLOSED[:613] + CLOSED[808:], "does not fit"),
        (CLOSED[:158] + build_transaction(event(30, b"row")), "no commit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_their_cause(content, cause):
    with pytest.raises(BinlogError, match=cause):
        read(content)


def test_a_large_transaction_is_checked_in_constant_memory(tmp_path):
    content = CLOSED[:158] + build_transaction(event(30, bytes(10 * reader.CHUNK)), event(16, bytes(8)))
    (tmp_path / "large").write_bytes(content)
    tracemalloc.start()
    try:
        with reader.opened(tmp_path / "large") as file:
            (found,) = file.transactions()
        assert tracemalloc.get_traced_memory()[1] < 4 * reader.CHUNK
    finally:
        tracemalloc.stop()
    assert (found.end, found.whole) == (len(content), True)
    with pytest.raises(BinlogError, match="checksum"):
        read(content[:-100] + b"\1" + content[-99:])
