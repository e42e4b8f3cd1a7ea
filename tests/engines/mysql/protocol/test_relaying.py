"""Handovers and divergence in a cluster that follows an outside source."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.protocol import following, handover
from pilotage.engines.mysql.protocol.facts import Facts, Lead, Notes, Process, Server, Signal
from pilotage.engines.mysql.protocol.state import HandoverAttempt
from pilotage.engines.mysql.record import Record

SHOWN, PENDING = GtidSet.of("source", 1, 10), GtidSet.of("source", 11)
RECORD = Record(epoch=5, primary="a", voters=("a", "b"), acks=1)


def facts(me, server, **peers):
    return Facts(
        now=1.0,
        me=me,
        cluster_id="id",
        orders=None,
        stored=RECORD,
        may_write=True,
        notes=Notes(seen=RECORD),
        process=Process(state="up", has_data=True),
        server=server,
        peers=peers,
    )


def test_a_primary_hands_over_only_once_it_has_let_go_of_its_source():
    term = SimpleNamespace(attempt=HandoverAttempt(id="1", to="b", since=0.0, closed_at=0.5))

    def step(relaying):
        server = Server(uuid="uuid-a", executed=SHOWN, holds=SHOWN, relaying=relaying)
        return handover.step(term, facts("a", server, b=Signal(executed=SHOWN)), RECORD, server)

    assert step(relaying=True) is None
    assert step(relaying=False).record.prefer == "b"


@pytest.mark.parametrize(
    ("relaying", "acking", "diverged"), [(True, 0.0, GtidSet()), (True, None, PENDING), (False, 0.0, PENDING)]
)
def test_only_an_attached_replica_may_be_ahead_of_its_primary_by_the_sources_transactions(
    relaying, acking, diverged
):
    lead = Lead(
        epoch=5, marked=True, stalled=False, issued=1, purged=GtidSet(), shut_out=(), heard={}, successor=""
    )
    primary = Signal(uuid="uuid-a", executed=SHOWN, lead=replace(lead, relaying=relaying))
    server = Server(uuid="uuid-b", executed=SHOWN, holds=SHOWN | PENDING)
    state = SimpleNamespace(term=SimpleNamespace(acking=acking))
    assert following.diverged(state, facts("b", server, a=primary), server, primary) == diverged
