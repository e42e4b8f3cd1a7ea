"""Which of the clients' sessions a drain closes, and which a rolling restart waits for."""

import pytest

from pilotage.engines.mysql.pilot.clients.sessions import ClientSession


def session(statement, seconds, running=False, transaction=None, gated=False):
    return ClientSession(7, 47, "app", running, gated, 3, statement, seconds, transaction)


CLOSING = {
    "back in its pool": (session("sql/commit", 0.003), 5, 0, True),
    "between a commit and the pool's rollback": (session("sql/commit", 0.0005), 5, 0, False),
    "in a transaction": (session("sql/insert", 9, transaction=9), 9, 0.9, False),
    "running": (session("sql/select", 9, running=True), 9, 0.9, False),
    "just pinged": (session("com/Ping", 0.02), 5, 0.9, False),
    "pinged to keep it alive": (session("com/Ping", 0.2), 5, 0, True),
    "a short connection": (session("sql/commit", 0.02), 0.1, 0.9, False),
    "a new one that lies in a pool": (session("", 0.2), 0.2, 0, True),
    "perhaps between two statements": (session("sql/select", 0.02), 5, 0, False),
    "a busy pool with autocommit": (session("sql/insert", 0.003), 5, 0.3, True),
}


@pytest.mark.parametrize(("client", "age", "draining_for", "closed"), CLOSING.values(), ids=CLOSING)
def test_a_drain_closes_what_lies_in_a_pool(client, age, draining_for, closed):
    assert client.may_close(age, draining_for) == closed


@pytest.mark.parametrize(
    ("client", "work"),
    [
        (session("sql/alter_table", 0.01, running=True), "DDL statement"),
        (session("sql/select", 2, running=True), "statement"),
        (session("sql/update", 0.1, transaction=2), "transaction"),
        (session("sql/alter_table", 60), ""),
        (session("sql/update", 0.1, running=True, transaction=0.5), ""),
        (session("", 2, running=True, gated=True), ""),
    ],
)
def test_long_running_work_is_named(client, work):
    assert client.long_running(1) == (work and f"the {work} of connection 7, by the user app")
