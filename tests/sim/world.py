"""The virtual clock, the network between members, and what they all share."""

import heapq
import itertools
import random
from collections import Counter

from tests.sim.api import Api
from tests.sim.invariants import Ledger


class World:
    """A queue of timed events. All randomness comes from the seed, so a schedule can be replayed."""

    def __init__(self, seed, trace=None):
        self.rng = random.Random(seed)
        self.random = self.rng.random
        self.trace = trace
        self.now = 0.0
        self.events = []
        self.serial = itertools.count(1)
        self.counts = Counter()
        self.members = {}
        self.cuts = []  # Of (sender, receiver, traffic), where traffic is "signal", "binlog" or "api".
        self.slow = {}  # The most that each such path adds to a message's delay.
        self.faults_active = True
        self.long_running = ""  # What a client is doing on the primary, if it would postpone a roll.
        self.latency = self.rng.choice([0.002, 0.01, 0.05])
        self.ledger = Ledger(self)
        self.api = Api(self)

    def at(self, time, action, *args):
        heapq.heappush(self.events, (time, next(self.serial), action, args))

    def after(self, delay, action, *args):
        heapq.heappush(self.events, (self.now + delay, next(self.serial), action, args))

    def run(self, seconds):
        self.run_until(self.now + seconds)

    def run_until(self, end):
        events = self.events
        while events and events[0][0] <= end:
            self.now, _, action, args = heapq.heappop(events)
            action(*args)
        self.now = end

    def delay(self, path):
        return self.random() * (self.latency + self.slow.get(path, 0))

    def chance(self, probability):
        """Whether something goes wrong this time. It never does once the faults have ended."""
        return self.faults_active and self.random() < probability

    def unique(self, prefix):
        return f"{prefix}.{next(self.serial)}"

    def log(self, *words):
        if self.trace is not None:
            self.trace.append(f"{self.now:8.3f} " + " ".join(map(str, words)))

    def cut(self, paths, seconds):
        self.cuts += paths
        self.after(seconds, self._heal, paths)

    def _heal(self, paths):
        self.log("healed", paths[:1])
        for path in paths:
            self.cuts.remove(path)
        self.resume()

    def resume(self):
        """Let whatever was held up go on."""
        for member in self.members.values():
            self.api.notify(member)
            if member.mysqld:
                member.mysqld.resume()
