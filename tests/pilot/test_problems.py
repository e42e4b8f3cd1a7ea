import os

import pytest

from pilotage.api.pilot import MemberProblems
from pilotage.pilot import problems
from pilotage.pilot.problems import Problems

MIB = 2**20


def usage(free, total=1000, reserved=0, inodes=(100, 50)):
    """Return what `statvfs` would, for sizes in MiB."""
    return os.statvfs_result(
        (MIB, MIB, total, free + reserved, free, inodes[0], inodes[1], inodes[1], 0, 255)
    )


@pytest.fixture
def clock(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(problems.time, "monotonic", lambda: now[0])
    return now


@pytest.mark.parametrize(
    ("found", "step"),
    [
        (usage(210), 0),
        (usage(200), 80),
        (usage(100), 90),
        (usage(50), 95),
        (usage(19), 100),
        (usage(100, total=10**7), 95),  # A large volume is not full at 99.999%.
        (usage(0, reserved=50), 100),
        (usage(900, inodes=(100, 0)), 100),
        (usage(900, inodes=(0, 0)), 0),  # Btrfs counts no inodes.
        (usage(0, total=0), 0),
    ],
)
def test_disk_use_is_reported_in_steps(found, step):
    assert problems.disk_step(found, 0) == step


def test_use_that_wavers_around_a_step_is_reported_once():
    tracker, reported = Problems(), []
    for free in (400, 300, 199, 205, 195, 215, 150, 230):
        tracker.update(usage(free))
        reported.append(tracker.summary)
    assert reported == [None, None, *[MemberProblems(disk=80)] * 5, None]


@pytest.mark.parametrize(
    ("line", "quoted"),
    [
        (
            "00:00Z 9 [ERROR] [MY-000035] [Server] Disk is full writing 'b' (OS errno 28). Waiting for someone to",
            "Disk is full writing 'b' (OS errno 28).",
        ),
        (
            "Caused by: java.io.IOException: No space left on device",
            "java.io.IOException: No space left on device",
        ),
        (
            '{"log.level": "WARN", "message":"flood stage disk watermark", "a":"b"}',
            "flood stage disk watermark",
        ),
    ],
)
def test_the_servers_words_on_a_full_disk_stand_until_there_is_room(clock, line, quoted):
    tracker = Problems()
    tracker.note_line(line, "")
    assert tracker.summary is None
    tracker.update(usage(0))
    tracker.note_line("Later: No space left on device", "")
    clock[0] += 100
    tracker.update(usage(0))
    assert tracker.summary == MemberProblems(disk=100, disk_error=quoted)
    tracker.update(usage(150))
    assert tracker.summary == MemberProblems(disk=80)


def test_a_server_that_dies_on_a_full_disk_without_a_word_of_it(clock):
    tracker, started = Problems(), clock[0]
    clock[0] += 1
    tracker.note_crash(-7)
    tracker.update(usage(0))
    assert (tracker.summary.disk_error, tracker.disk_recovered(started)) == (
        "it was ended by signal 7",
        False,
    )
    tracker.update(usage(500))
    assert (tracker.disk_recovered(started), tracker.disk_recovered(clock[0] + 1)) == (True, False)


@pytest.mark.parametrize(
    ("line", "error", "crash"),
    [
        ("JVM arguments [-XX:+HeapDumpOnOutOfMemoryError]", "", ""),
        ("", "a client's mistake", ""),
        (
            "java.lang.OutOfMemoryError: Java heap space",
            "",
            ", after: java.lang.OutOfMemoryError: Java heap space",
        ),
    ],
)
def test_only_a_lack_of_memory_explains_a_kill(line, error, crash):
    tracker = Problems()
    for _ in range(3):
        tracker.note_line(line, error)
        tracker.note_crash(-9)
    assert tracker.summary.crash == f"it was ended by signal 9{crash}"


def test_three_deaths_in_a_row_are_a_loop_until_it_has_stayed_up(clock):
    tracker = Problems()
    tracker.note_crash(1)
    tracker.note_crash(1)
    assert tracker.summary is None
    tracker.note_line("", "Assertion failure")
    tracker.note_line("mysqld got signal 6 ;", "")
    tracker.note_crash(2)
    assert tracker.summary == MemberProblems(
        crashes=3, crash="it exited with status 2, after: Assertion failure"
    )
    tracker.note_line("", "a client's mistake")
    clock[0] += 60
    tracker.note_crash(-6)
    assert tracker.summary == MemberProblems(crashes=4, crash="it was ended by signal 6")
    clock[0] += problems.CRASH_LOOP_RESET + 1
    tracker.update(None)
    tracker.note_crash(1)
    assert tracker.summary is None
