"""What the pod's log gets of mysqld's slow log."""

import pytest

from pilotage.engines.mysql.pilot.server import slow_log


def entry(statement, user="app"):
    who = f"# User@Host: {user}[{user}] @  [10.0.0.1]  Id:     8"
    return f"# Time: 2030-01-01T00:00:00.000000Z\n{who}\n# Query_time: 1.0\n{statement};\n".encode()


@pytest.fixture
def passed(tmp_path):
    """Appends each piece as mysqld would, and returns all that the pod's log gets."""
    path = tmp_path / "slow.log"
    reader = slow_log.SlowLog(None, path)

    def passed(*pieces):
        text = b""
        for piece in (*pieces, b"", b""):
            with path.open("ab") as file:
                file.write(piece)
            text += reader.take()
            assert path.stat().st_size < slow_log.MAX_FILE_BYTES
        return text

    return passed


def test_entries_pass_whole_wherever_a_read_ends(passed):
    text = entry("SELECT 1") + entry("SELECT\n2")
    for cut in range(len(text)):
        assert passed(text[:cut], text[cut:]) == text


def test_the_heading_and_the_pilots_statements_stay_out(passed):
    ours = entry("CHANGE REPLICATION SOURCE", "pilotage_pilot")
    assert passed(b"mysqld, Version: 8.4.2\n" + ours + entry("DO 1") + ours) == entry("DO 1")


def test_a_password_inside_a_string_stays_out(passed):
    text = passed(entry("SET @s = 'ALTER USER a IDENTIFIED\nBY \"hunter2\"'"))
    assert b"ALTER USER a" in text and b"hunter2" not in text


def test_a_long_statement_is_cut(passed):
    text = passed(entry("x" * 400_000) + entry("DO 1"))
    assert text.endswith(b"x ...;\n" + entry("DO 1")) and len(text) < 17_000


def test_the_file_is_emptied_and_nothing_is_lost(passed):
    piece = entry("x" * 1000) * 200
    assert passed(*[piece] * 50) == piece * 50


def test_a_flood_is_dropped_and_the_log_goes_on(passed, caplog):
    assert passed(entry("x" * 1000) * 10_000, entry("DO 1")).endswith(b"DO 1;\n")
    assert "grows too fast" in caplog.text
