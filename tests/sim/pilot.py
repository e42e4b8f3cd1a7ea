"""The executor's loop around the real `decide`: observe, decide, publish, act."""

from collections import deque

from pilotage.engines.mysql.protocol import decide, steps
from pilotage.engines.mysql.protocol.facts import Clients, Facts
from pilotage.engines.mysql.protocol.state import ProtocolState
from tests.sim import executor, released
from tests.sim.invariants import CLUSTER

NEVER = float("inf")


def _without_positions(signal):
    """A signal without its positions."""
    if not signal:
        return None
    lead = signal.lead
    leads = lead and (lead.marked, lead.stalled, lead.heard, lead.shut_out, lead.successor)
    handover = lead and (lead.rerouting, lead.draining, lead.closing), signal.routed, signal.reached
    votes = signal.blank, signal.intact, signal.able, signal.suspects, signal.ballot
    state = signal.run, signal.up, signal.leaving, signal.cloning, signal.link, signal.acking
    return state, votes, leads, handover


class Pilot:
    """One run of a simulated pilot, with today's protocol or the last release's."""

    def __init__(self, member):
        self.member, self.world = member, member.world
        api = self.world.api
        self.version, self.stored, self.orders, self.ordered = api.version, api.record, api.orders, 0
        self.read = self.version
        self.protocol = released if member.released else decide
        self.protocol_state = released.initial_state() if member.released else ProtocolState()
        self.may_write = True
        self.selected_until = NEVER if api.selected == member.name else -NEVER
        self.watch = None
        self.leaving = self.server = self.facts = self.step = self.summary = None
        self.inbox = {}  # For each peer, the signals on their way, with their times of arrival.
        self.heard = {}
        self.state, self.steady = "", False
        self.due, self.paused_until = NEVER, 0.0
        self.crash_after = None  # The number of actions, within steps too, after which it crashes.
        self.wake()

    def wake(self, delay=0.004):
        due = max(self.world.now + delay, self.paused_until)
        if due < self.due:
            self.due = due
            self.world.at(due, self._turn, due)

    def watched(self, version, record, serial, orders, selected=""):
        """Take in what the API's watch delivers, unless it is older than what the pilot has."""
        if version > self.version:
            self.version, self.stored = version, record
            self.wake()
        if serial > self.ordered and orders is not self.orders:
            self.orders = orders
            self.wake()
        if serial > self.ordered and (selected == self.member.name) != (self.selected_until == NEVER):
            self.selected_until = NEVER if selected == self.member.name else self.world.now
            self.wake()
        self.ordered = max(serial, self.ordered)

    def unaware(self):
        """Whether neither it nor a peer that it heard knew of a record later than the one it read."""
        facts = self.facts
        known = [facts.notes.seen, *(peer.seen for peer in facts.peers.values())]
        return all(record.order <= facts.stored.order for record in known if record)

    def answered(self):
        """End a write to the Lease, whatever came of it."""
        self.may_write = True
        self.wake()

    def publish(self, signal):
        """Send a signal to every peer that can be reached. None ends the connections."""
        world, me, summary = self.world, self.member.name, _without_positions(signal)
        news, self.summary = summary != self.summary, summary
        for name, member in world.members.items():
            peer, path = member.pilot, (me, name, "signal")
            if peer and name != me and path not in world.cuts:
                delay = world.delay(path)
                queue = peer.inbox.get(me) or peer.inbox.setdefault(me, deque())
                queue.append((world.now + delay, signal))
                # Few turns keep a schedule short: a steady follower wakes at once only for its primary.
                if news and (peer.state != "Following" or not signal or me == member.notes.seen.primary):
                    world.after(delay, peer.wake)
                elif peer.state == "HandingOver":
                    peer.wake(delay + 0.004)

    def _peers(self):
        now, heard = self.world.now, self.heard
        for name, queue in self.inbox.items():
            while queue and queue[0][0] <= now:
                heard[name] = queue.popleft()
        since = now - self.orders.timeout
        return {name: signal for name, (at, signal) in heard.items() if signal and at > since}

    def _turn(self, due):
        if due != self.due or self.member.pilot is not self:
            return
        self.due = NEVER
        if self.world.now < self.paused_until:
            return self.wake()
        # A step is taken a moment after the facts that led to it were true.
        step, self.step = self.step, None
        if step:
            self._take(step)
        if self.member.pilot is self:
            self.due = NEVER
            self._decide()

    def _take(self, step):
        for _ in executor.take(step, self.member):
            if self.crash_after is not None and self.world.faults_active:
                self.crash_after -= 1
                if self.crash_after < 0:
                    self.world.log(self.member.name, "crashes in", type(step).__name__)
                    return self.member.end_pilot(self.world.random() * 2)

    def _decide(self):
        member, world = self.member, self.world
        facts = self.facts = self._observe()
        decision = self.protocol.decide(self.protocol_state, facts)
        self.protocol_state, step = decision.state, decision.step
        world.counts["decisions"] += 1
        self.publish(decision.signal)
        world.api.route(member.name, decision.route)
        self.watch = decision.watch
        if type(step) is steps.Wait:
            if step.state != self.state:
                world.log(member.name, step.state, step.message)
            self.state = step.state
            self.steady = step.state in ("Serving", "Following") and not step.urgent
            pause = facts.tick * (0.95 if self.steady else 0.6)
            return self.wake(0.2 if step.urgent else pause)
        world.log(member.name, step)
        self.step, self.state, self.steady = step, "", False
        self.wake()

    def _observe(self):
        member, stored, seen = self.member, self.stored, self.member.notes.seen
        if stored is not seen and stored and stored.epoch and (not seen or stored.order > seen.order):
            member.note(seen=stored)
            self.world.api.most_seen = max(stored.order, self.world.api.most_seen)
        self.read = self.version  # A swap is against what the decision saw, whatever the watch brings since.
        mysqld = member.mysqld
        if not mysqld:
            self.server = None
        elif mysqld.running or not self.server:
            self.server = mysqld.observe()
            member.witness(self.server)
        return Facts(
            now=self.world.now,
            me=member.name,
            cluster_id=CLUSTER,
            orders=self.orders,
            stored=stored,
            may_write=self.may_write,
            notes=member.notes,
            process=member.process(),
            server=self.server,
            peers=self._peers(),
            leaving=None if self.leaving is None else self.world.now - self.leaving,
            unrouted=max(0.0, self.world.now - self.selected_until),
            clients=self._clients() if self.watch else None,
        )

    def _clients(self):
        """Report sessions at random, since no report of them may do harm."""
        world = self.world
        if world.chance(0.2):
            return None
        last_login = world.now if world.chance(0.3) else 0.0
        busy, waiting = world.chance(0.5), world.random() < 0.5
        return Clients(active=busy, waiting=waiting, last_login=last_login, long_running=world.long_running)
