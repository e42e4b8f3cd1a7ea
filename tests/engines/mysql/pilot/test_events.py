"""Telling whether a replicated event was enabled.

events.binlog is from MySQL 8.4.2. It changes the events of RECORD, and makes a few more, in one second.
"""

import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from pilotage.engines.mysql.pilot.events import event_catalog, event_log, event_states
from pilotage.engines.mysql.pilot.events.event_catalog import Event
from pilotage.engines.mysql.pilot.events.event_log import DISABLED, ENABLED, REPLICATED
from pilotage.engines.mysql.pilot.events.event_states import State
from pilotage.engines.mysql.pilot.events.event_task import scheduler_wanted
from pilotage.errors import Refusal

BINLOG = Path(__file__).with_name("events.binlog")
CREATED, ALTERED = 1798623581, 1798623587
RECORD = [
    *(State("d", name, CREATED, CREATED, ENABLED) for name in ("later_off", "ren", "com", "swap_a")),
    *(State("d", name, CREATED, CREATED, DISABLED) for name in ("later_on", "ren_off", "ine", "swap_b")),
]


def traced(event, record=RECORD, binlogs=(BINLOG,)):
    return [state.status for state in event_states.from_binlogs(binlogs, [event], record, False)]


@pytest.mark.parametrize(
    ("database", "name", "created", "status"),
    [
        ("d", "later_off", CREATED, DISABLED),
        ("d", "later_on", CREATED, ENABLED),  # Altered as LATER_ON.
        ("é d", "x`y", CREATED, ENABLED),  # It was ren.
        ("d", "enable", CREATED, DISABLED),  # It was ren_off.
        ("d", "com", CREATED, ENABLED),  # Its new comment says "disable".
        ("d", "swap_a", CREATED, DISABLED),  # It was dropped, and swap_b took its name.
        ("d", "dumped", ALTERED, DISABLED),  # In mysqldump's versioned comments.
        ("d", "do", ALTERED, ENABLED),  # Created, disabled in a comment for a later version, and renamed.
        ("d", "café", ALTERED, ENABLED),  # In Latin-1 and ANSI quotes, and altered as cafe.
    ],
)
def test_a_change_that_the_record_missed_is_read_from_the_binlog(database, name, created, status):
    assert traced(State(database, name, created, ALTERED, REPLICATED)) == [status]


def test_nothing_is_guessed(tmp_path):
    assert traced(State("d", "com", CREATED, ALTERED, REPLICATED), record=[]) == []
    assert traced(State("d", "ine", CREATED, CREATED, REPLICATED), record=[]) == []  # CREATE IF NOT EXISTS.
    assert traced(State("d", "later_on", CREATED, ALTERED + 9, REPLICATED)) == []
    assert traced(State("d", "later_on", CREATED, ALTERED, REPLICATED), binlogs=[tmp_path / "purged"]) == []


def test_the_trace_goes_on_into_earlier_binlogs(tmp_path):
    later = shutil.copy(BINLOG.with_name("closed.binlog"), tmp_path)
    assert traced(State("d", "later_off", CREATED, ALTERED, REPLICATED), binlogs=[BINLOG, Path(later)]) == [
        DISABLED
    ]


def test_a_state_from_the_second_of_the_change_counts_only_if_no_binlog_says_otherwise():
    event = State("d", "later_off", CREATED, ALTERED, REPLICATED)
    early = [replace(event, status=ENABLED, final=False)]
    assert event_states.merged(early) == {}
    assert traced(event, early) == [DISABLED]
    assert traced(event, early, binlogs=[]) == [ENABLED]


@pytest.mark.parametrize(
    ("statement", "status"),
    [
        ("CREATE DEFINER=`a`@`b` EVENT e ON SCHEDULE EVERY 1 DAY DO ALTER EVENT e DISABLE", ENABLED),
        ("create event e on schedule every @disable day disable on slave do select 1", REPLICATED),
        ("ALTER DEFINER = CURRENT_USER() EVENT d . e -- enable\n # enable\n /* enable */ DISABLE", DISABLED),
        ("ALTER DEFINER='event'@'10.0.0.%' EVENT `e` COMMENT 'it''s \\' enable'", ""),
        ("ALTER TABLE event DISABLE KEYS", None),
        ("CREATE DEFINER=event@localhost VIEW e AS SELECT 1", None),
    ],
)
def test_only_a_status_clause_is_a_status(statement, status):
    expected = None if status is None else event_log.Change(0, ("d", "e"), ("d", "e"), status)
    assert event_log.parse(statement, "d") == expected


def test_an_event_that_runs_once_is_not_run_again():
    state = State("d", "e", 1, 1, REPLICATED)
    enabled = replace(state, status=ENABLED)
    disabled = replace(state, status=DISABLED)
    event = Event(state, due=100, preserved=True)
    known = event_states.merged([enabled])
    assert event_catalog.wanted(event, known, [], served=90) == ENABLED
    assert event_catalog.wanted(event, known, [], served=110) == DISABLED
    assert event_catalog.wanted(event, known, [enabled], served=110) == ENABLED
    cloned = event._replace(state=enabled)
    assert event_catalog.wanted(cloned, event_states.merged([disabled, enabled]), [disabled], 0) == DISABLED


def test_format_1_is_read_and_a_later_one_refused():
    stored = (
        b'{"format":1,"events":[{"database":"d","name":"e","created":1,"altered":2,'
        b'"status":"ENABLED","final":true}]}'
    )
    assert event_states.decode(stored) == [State("d", "e", 1, 2, ENABLED)]
    assert event_states.decode(event_states.encode(RECORD)) == sorted(RECORD)
    assert event_states.decode(b"\xff") == []
    with pytest.raises(Refusal, match="format 2"):
        event_states.decode(b'{"format":2,"events":{}}')


def test_the_scheduler_follows_the_config():
    assert scheduler_wanted({}) and scheduler_wanted({"event_scheduler": ("on",)})
    for option, value in (
        ("event_scheduler", "OFF"),
        ("loose_event_scheduler", "DISABLED"),
        ("event_scheduler", "0"),
    ):
        assert not scheduler_wanted({option: (value,)})
