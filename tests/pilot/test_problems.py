import os

import pytest

from pilotage.api.pilot import MemberProblems
from pilotage.pilot import problems
from pilotage.pilot.problems import Problems

MIB = 2**20


def usage(free, total=1000, reserved=0, inodes=(100, 50)):
    """In MiB."""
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
def test_steps(found, step):
    assert problems.step(found, 0) == step


def test_use_that_wavers_around_a_step_is_reported_once():
    book, said = Problems(), []
    for free in (400, 300, 199, 205, 195, 215, 150, 230):
        book.look(usage(free))
        said.append(book.ailments)
    assert said == [None, None, *[MemberProblems(disk=80)] * 5, None]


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
    book = Problems()
    book.heard(line, "")
    assert book.ailments is None
    book.look(usage(0))
    book.heard("Later: No space left on device", "")
    clock[0] += 100
    book.look(usage(0))
    assert book.ailments == MemberProblems(disk=100, disk_error=quoted)
    book.look(usage(150))
    assert book.ailments == MemberProblems(disk=80)


def test_a_server_that_dies_on_a_full_disk_without_a_word_of_it(clock):
    book, started = Problems(), clock[0]
    clock[0] += 1
    book.died(-7)
    book.look(usage(0))
    assert (book.ailments.disk_error, book.relieved(started)) == ("it was ended by signal 7", False)
    book.look(usage(500))
    assert (book.relieved(started), book.relieved(clock[0] + 1)) == (True, False)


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
def test_only_a_want_of_memory_explains_a_kill(line, error, crash):
    book = Problems()
    for _ in range(3):
        book.heard(line, error)
        book.died(-9)
    assert book.ailments.crash == f"it was ended by signal 9{crash}"


def test_three_deaths_in_a_row_are_a_loop_until_it_has_stayed_up(clock):
    book = Problems()
    book.died(1)
    book.died(1)
    assert book.ailments is None
    book.heard("", "Assertion failure")
    book.heard("mysqld got signal 6 ;", "")
    book.died(2)
    assert book.ailments == MemberProblems(
        crashes=3, crash="it exited with status 2, after: Assertion failure"
    )
    book.heard("", "a client's mistake")
    clock[0] += 60
    book.died(-6)
    assert book.ailments == MemberProblems(crashes=4, crash="it was ended by signal 6")
    clock[0] += problems.CALM + 1
    book.look(None)
    book.died(1)
    assert book.ailments is None
