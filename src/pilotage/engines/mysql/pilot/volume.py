"""The member's volume: the data directory, and the pilot's notes beside it."""

import asyncio
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from pilotage.api import stored
from pilotage.engines.mysql.protocol import rollback
from pilotage.engines.mysql.protocol.facts import Notes
from pilotage.errors import Refusal
from pilotage.pilot import durable

T = TypeVar("T")
FORMAT = 1


class Volume:
    """The directories and notes on the volume. A crash leaves the old data or the new, never a mix."""

    def __init__(self, root: Path, cluster_id: str, boot: str, pod: str, reported_starts: int = 0) -> None:
        """Open it after any kind of stop. A member that may have forgotten something is not intact."""
        self.data = root / "data"
        self.draft = root / "data.new"  # New data, until it is complete.
        self.rescued = root / "diverged"  # What repairs have saved.
        self._old = root / "data.old"  # Replaced data, until it is deleted.
        self._file = root / "pilot.json"
        self.copy = root / "data.backup"  # While a backup is being taken.
        self.boot = boot
        # Its own thread: the default pool can fill up with DNS lookups just when a node is cut off.
        self._thread = ThreadPoolExecutor(1)
        self._lock = asyncio.Lock()
        self.notes = self._read(cluster_id)
        if self._old.exists() and self.draft.exists() and not self.has_data:
            self.draft.rename(self.data)  # The last pilot died in the middle of `_swap`.
        for leftover in (self.draft, self._old, self.copy):
            shutil.rmtree(leftover, ignore_errors=True)
        notes = rollback.reopened(
            self.notes, boot=boot, pod=pod, has_data=self.has_data, reported_starts=reported_starts
        )
        if notes != self.notes:  # A container that restarts on a full volume has nothing to write.
            self._write(notes)
            self.notes = notes

    @property
    def has_data(self) -> bool:
        """Whether there is a data directory. This one `stat` is the only file work on the event loop."""
        return (self.data / "mysql.ibd").exists()

    async def work(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run file work off the loop, which must go on with elections while a disk is slow."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    async def _work_to_end(self, function: Callable[..., None], *arguments: Any) -> None:
        """Like `work`, but a cancellation waits for it, so that mysqld is not started on a half-moved directory."""
        task = asyncio.ensure_future(self.work(function, *arguments))
        try:
            await asyncio.shield(task)
        finally:
            await asyncio.wait([task])

    async def note(self, **changes: Any) -> None:
        """Change these fields of the notes. `notes` shows a change only once it is durable."""
        await asyncio.shield(self._note(changes))

    async def _note(self, changes: dict[str, Any]) -> None:
        async with self._lock:
            notes = msgspec.structs.replace(self.notes, **changes)
            if notes != self.notes:
                await self.work(self._write, notes)
                self.notes = notes

    async def clear_draft(self) -> None:
        await self.work(shutil.rmtree, self.draft, True)

    async def adopt_draft(self, keep_old_as: Path | None = None, **notes: Any) -> None:
        """Make the finished draft the data directory. The old one is deleted, unless it has a place to go."""
        await self.note(**notes, boot="", led=False)
        await self._work_to_end(self._swap, keep_old_as)
        await self.work(shutil.rmtree, self._old, True)

    async def erase(self) -> None:
        """Delete the data, to make room for a clone.

        The note comes last, as a full disk has no room for it. That is safe, because an empty volume is never
        taken as intact.
        """
        await self.clear_draft()
        await self._work_to_end(self._set_aside)
        await self.work(shutil.rmtree, self._old, True)
        await self.note(intact=False, boot="", led=False, moved=False)

    async def drop_uuid(self) -> None:
        """Delete the server's UUID, so that mysqld makes a new one at its next start."""
        await self._work_to_end((self.data / "auto.cnf").unlink, True)
        await self.work(durable.sync, self.data)
        await self.note(moved=False)

    async def sync_relay_logs(self) -> None:
        for path in await self.work(lambda: (*self.data.glob("relay.*"), self.data)):
            await self.work(durable.sync, path)

    def _swap(self, keep_old_as: Path | None) -> None:
        if keep_old_as:
            keep_old_as.parent.mkdir(exist_ok=True)
            self.data.rename(keep_old_as)
            durable.sync(keep_old_as.parent)
        self._set_aside()
        self.draft.rename(self.data)
        durable.sync(self.data.parent)

    def _set_aside(self) -> None:
        if self.data.exists():
            shutil.rmtree(self._old, ignore_errors=True)
            self.data.rename(self._old)

    def _read(self, cluster_id: str) -> Notes:
        if not self._file.exists():
            return Notes(cluster_id=cluster_id)
        try:
            notes = stored.decode(self._file.read_bytes(), Notes, FORMAT, str(self._file))
        except stored.Damaged as error:
            raise Refusal(f"{error} Replace this member with `pilotage replace`.") from None
        if notes.cluster_id != cluster_id:
            raise Refusal(f"The volume holds the data of another cluster, {notes.cluster_id}.")
        return notes

    def _write(self, notes: Notes) -> None:
        durable.write(self._file, msgspec.json.encode(notes))
