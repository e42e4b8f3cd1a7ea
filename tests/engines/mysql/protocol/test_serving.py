"""What a primary does when it cannot serve as it should, and when it slows its commits."""

import pytest
from msgspec.structs import replace

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.protocol import backlog, leading, starting, steps
from pilotage.engines.mysql.protocol.decide import decide
from pilotage.engines.mysql.protocol.facts import Process
from pilotage.engines.mysql.protocol.state import ProtocolState
from tests.sim.test_schedules import healthy


@pytest.fixture
def pilots():
    _, primary, replicas = healthy(1, 3)
    return primary.pilot, replicas[0].pilot


def test_a_read_only_primary_is_opened(pilots):
    facts = replace(pilots[0].facts, server=replace(pilots[0].facts.server, read_only=True))
    assert decide(pilots[0].protocol_state, facts).step == steps.Admit(writable=True)


def test_a_heartbeat_that_fails_is_reported_and_then_mysqld_is_restarted(pilots):
    state, facts = pilots[0].protocol_state, pilots[0].facts
    server = replace(facts.server, commit_error="it is denied", offline=True)
    state = replace(state, term=replace(state.term, issued=state.term.issued + 1, unacked_since=facts.now))
    taken = []
    for tenths in range(31, 160):
        decision = decide(state, replace(facts, server=server, now=facts.now + tenths / 10))
        state = decision.state
        taken.append(decision.step)
    waits = [step for step in taken if isinstance(step, steps.Wait)]
    assert {wait.state for wait in waits} == {"CannotCommit"}
    assert "it is denied" in waits[0].message
    assert taken[-1] == steps.Kill("its heartbeats fail: it is denied")


def test_heartbeats_do_not_pile_up_behind_a_large_commit_while_replicas_come_and_go(pilots):
    state, facts, beating = pilots[0].protocol_state, pilots[0].facts, 0
    for tenths in range(3000):
        server = replace(facts.server, beating=beating, progress=tenths)
        peers = facts.peers if tenths % 4 else {name: replace(p, link=0) for name, p in facts.peers.items()}
        decision = decide(state, replace(facts, server=server, peers=peers, now=facts.now + tenths / 10))
        assert isinstance(decision.step, steps.Beat | steps.Wait)
        state, beating = decision.state, beating + isinstance(decision.step, steps.Beat)
    assert beating == leading.MAX_WHILE_BUSY


@pytest.mark.parametrize(("blameless", "step"), [("", steps.Clone), ("The volume is full.", steps.Start)])
def test_failed_starts_cause_a_clone_only_if_the_data_may_be_at_fault(pilots, blameless, step):
    process = Process(state="down", has_data=True, failures=starting.MAX_FAILED_STARTS, blameless=blameless)
    facts = replace(pilots[1].facts, process=process, server=None, now=1000)
    assert type(starting.start(ProtocolState(), facts, facts.record)) is step


@pytest.mark.parametrize(
    ("rates", "left", "delay"),
    [
        ((1000, 1000), 900, 0),
        ((1000, 1000), 2000, 0.02),
        ((1000, 1000), 99_000, backlog.MAX_DELAY),
        ((100, 4000), 2000, 0),  # One replica that keeps up is enough for a failover.
        ((0, 0), 2000, 0),
        ((1, 1), 50, 0),
    ],
)
def test_commits_are_delayed_by_the_best_replicas_backlog(pilots, rates, left, delay):
    meter, facts = backlog.BacklogMeter(), pilots[0].facts
    for second in (1, 2, 3):
        peers = {
            name: replace(
                peer,
                executed=GtidSet.of("a", 1, 1 + rate * second),
                holds=GtidSet.of("a", 1, 1 + rate * second + left),
            )
            for (name, peer), rate in zip(facts.peers.items(), rates, strict=True)
        }
        found = meter.delay(replace(facts, peers=peers), second)
    assert found == delay


def test_a_clone_that_is_tried_again_says_why_the_last_failed(pilots):
    facts = pilots[1].facts
    process = replace(facts.process, state="cloning", clone_epoch=facts.record.epoch, clone_error="No room.")
    step = decide(pilots[1].protocol_state, replace(facts, process=process, server=None)).step
    assert step == steps.Wait("Cloning", f"Copying {facts.record.primary}. The last clone failed: No room.")
