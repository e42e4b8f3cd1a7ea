"""The primary's channel to an outside source, on a server that only records statements."""

import asyncio
from contextlib import nullcontext
from types import SimpleNamespace

from pilotage.engines.mysql.orders import LINKED, Link
from pilotage.engines.mysql.pilot.replication.relay import Relay


async def test_a_primary_that_hands_over_drops_its_channel_to_the_source():
    statements = []

    async def run(statement):
        assert mysqld.channel_lock.locked()
        statements.append(statement)
        return []

    source = SimpleNamespace(host="source", port=3306, ca_secret="")
    facts = SimpleNamespace(
        leading=True,
        record=SimpleNamespace(epoch=1),
        orders=SimpleNamespace(source=source, source_verify="", source_ignore=()),
        server=SimpleNamespace(relaying=True, writable=False),
    )
    mysqld = SimpleNamespace(
        session=lambda: nullcontext(SimpleNamespace(run=run)), channel_lock=asyncio.Lock()
    )
    observation = SimpleNamespace(facts=facts, mysqld=mysqld, closing=False, acknowledged=None)
    relay = Relay(None, observation)
    await relay._reconcile()
    assert statements == []
    observation.closing = True
    await relay._reconcile()
    assert [statement.split()[:2] for statement in statements] == [["STOP", "REPLICA"], ["RESET", "REPLICA"]]


def test_a_link_says_nothing_of_a_source_that_was_ordered_since():
    """Or the cluster would be Healthy for a moment, under a spec whose source has never been tried."""
    source = SimpleNamespace(host="source", port=3306, ca_secret="")
    orders = SimpleNamespace(source=source, source_verify="", source_ignore=())
    facts = SimpleNamespace(leading=True, record=SimpleNamespace(epoch=1), orders=orders)
    relay = Relay(None, SimpleNamespace(facts=facts, mysqld=object(), closing=False))
    relay._current = SimpleNamespace(key=relay._wanted(), report=Link(state=LINKED, message=""))
    assert relay.report.state == LINKED
    source.port = 3307
    assert relay.report.state == "Linking"
