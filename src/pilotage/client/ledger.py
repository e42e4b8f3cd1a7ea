"""Writers that remember every write that was acknowledged, and when.

    with Ledger(Login.from_secret(admin)) as ledger:  # An engine's own subclasses of both.
        since = time.monotonic()
        ...  # a fault
        ledger.wait_for_writes()
    assert not ledger.lost()
    print(ledger.gap(since))

Times are those of `time.monotonic()`.
"""

import itertools
import secrets
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Self, TypeVar

# A SYN that was sent to a dead endpoint would be sent again only after a second.
CONNECT_TIMEOUT = 0.25
RETRY_PAUSE = 0.02
PREFIX = "pilotage_ledger_"

Answer = TypeVar("Answer")
Write = Callable[[int], object]


class Ledger(ABC):
    """Threads that write numbered keys to a cluster, to measure outages and find lost writes."""

    failures: tuple[type[Exception], ...]  # Errors after which a writer reconnects and goes on.

    def __init__(self, host: str, writers: int, pause: float) -> None:
        self.name = f"{PREFIX}{secrets.token_hex(4)}"
        self.acknowledged: list[tuple[int, float]] = []  # Each key, and when it was acknowledged.
        self.errors: Counter[str] = Counter()
        self.failed: list[int] = []  # Keys whose writes ended in an error.
        self._host, self._pause = host, pause
        self._keys = itertools.count(1)
        self._newest = 0.0  # When the latest write that was acknowledged had been sent.
        self._progress = threading.Condition()
        self._stopping = threading.Event()
        self._began, self._ended = 0.0, 0.0
        self._address = ""
        self._threads = [threading.Thread(target=self._write, daemon=True) for _ in range(writers)]

    @abstractmethod
    def _create(self) -> None:
        """Create the table or index that is written to."""

    @abstractmethod
    def _writer(self, address: str) -> AbstractContextManager[Write]:
        """Open one thread's connection, as a function that returns only once a key is acknowledged."""

    @abstractmethod
    def _held(self, keys: Collection[int], timeout: float) -> set[int]:
        """Return at least those of `keys` that the cluster holds. Raise if it cannot tell."""

    @abstractmethod
    def drop(self, timeout: float = 20) -> None:
        """Remove what `start` made."""

    def _cause(self, error: Exception) -> str:
        """Return the name under which `errors` counts this failure."""
        return type(error).__name__

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Start the writers, and return once writes are being acknowledged."""
        self._create()
        # A Service keeps its address, and a slow DNS is not the database's gap.
        self._address = str(socket.getaddrinfo(self._host, None, type=socket.SOCK_STREAM)[0][4][0])
        for thread in self._threads:
            thread.start()
        try:
            self.wait_for_writes()
        except TimeoutError:
            self.stop()
            raise
        self._began = time.monotonic()

    def stop(self) -> None:
        self._ended = self._ended or time.monotonic()
        self._stopping.set()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()

    def wait_for_writes(self, timeout: float = 60) -> None:
        """Wait until a write that was sent after this call is acknowledged."""
        called = time.monotonic()
        with self._progress:
            if not self._progress.wait_for(lambda: self._newest > called, timeout):
                raise TimeoutError(f"no write was acknowledged in {timeout:g} s; errors: {dict(self.errors)}")

    def silence(self, since: float = 0) -> tuple[float, float]:
        """Return the start and the end of the longest time with no acknowledgement, up to now or the stop."""
        start, end = max(since, self._began), self._ended or time.monotonic()
        moments = [start, *(when for _, when in self.acknowledged[:] if start < when < end), end]
        return max(itertools.pairwise(moments), key=lambda pair: pair[1] - pair[0])

    def gap(self, since: float = 0) -> float:
        """Return the length of `silence`, in seconds."""
        start, end = self.silence(since)
        return end - start

    def lost(self, timeout: float = 60) -> list[int]:
        """Return the acknowledged keys that the cluster lacks."""
        promised = {key for key, _ in self.acknowledged[:]}
        return sorted(promised - self._held(promised, timeout))

    def failed_yet_committed(self, timeout: float = 60) -> list[int]:
        """Return the keys that the cluster holds although their writes ended in an error."""
        failed = set(self.failed)
        return sorted(failed & self._held(failed, timeout)) if failed else []

    def _retry(self, attempt: Callable[[], Answer], timeout: float) -> Answer:
        """Retry `attempt` until it returns, or `timeout` has passed."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                return attempt()
            except self.failures:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def _write(self) -> None:
        while not self._stopping.is_set():
            try:
                self._write_until_failure()
            except self.failures as error:
                with self._progress:
                    self.errors[self._cause(error)] += 1
                self._stopping.wait(max(RETRY_PAUSE, self._pause))

    def _write_until_failure(self) -> None:
        with self._writer(self._address) as write:
            while not self._stopping.is_set():
                # A key is never sent twice: a write that failed may yet have been committed.
                key, sent = next(self._keys), time.monotonic()
                try:
                    write(key)
                except self.failures:
                    self.failed.append(key)
                    raise
                with self._progress:
                    self.acknowledged.append((key, time.monotonic()))
                    self._newest = max(self._newest, sent)
                    self._progress.notify_all()
                if self._pause:
                    time.sleep(self._pause)
