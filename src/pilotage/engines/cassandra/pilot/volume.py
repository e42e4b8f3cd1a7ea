"""The note on a member's volume, which says what the volume is to the ring."""

import shutil
import uuid
from pathlib import Path
from typing import Any

import msgspec

from pilotage.api import stored
from pilotage.api.schema import Model
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import Volume
from pilotage.errors import Refusal
from pilotage.pilot import durable

FORMAT = 1
NOTE = "pilotage.json"


class _Note(Model, frozen=True, kw_only=True):
    format: int
    cluster_id: str
    volume: Volume
    tokens: tuple[str, ...] = ()  # Of the node whose files it was filled with.


class Disk:
    def __init__(self, root: Path, cluster_id: str) -> None:
        """Refuses data that is not this cluster's, which no server may start on."""
        self.root, self.data, self._cluster_id = root, root / "data", cluster_id
        self.tokens: tuple[str, ...] = ()
        self.volume = self._read()

    def note(self, **changes: Any) -> None:
        if (new := msgspec.structs.replace(self.volume, **changes)) != self.volume:
            self.volume = self._write(new)

    def note_restored(self, share: str, tokens: tuple[str, ...]) -> None:
        """Only this makes the files count."""
        self.tokens = tokens
        self.note(share=share)

    def empty(self) -> None:
        """For a volume that no server has run on."""
        assert not self.volume.place
        if self.data.exists():
            shutil.rmtree(self.data)
        self.data.mkdir()

    def free(self) -> int:
        return shutil.disk_usage(self.root).free

    def snapshots(self) -> set[str]:
        """The tags of those that were taken for an upgrade."""
        return {path.name for path in self.snapshot(f"{names.SNAPSHOT_PREFIX}*")}

    def snapshot(self, tag: str) -> list[Path]:
        """Its folder in each table."""
        return sorted(self.data.glob(f"*/*/snapshots/{tag}"))

    def clear_backups(self) -> None:
        """Not through the server, which may be down."""
        for folder in self.snapshot(f"{names.BACKUP_PREFIX}*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _read(self) -> Volume:
        path = self.root / NOTE
        has_data = any(self.root.glob("data/system/local-*/*-Data.db"))
        if path.exists():
            note = stored.decode(path.read_bytes(), _Note, FORMAT, f"The file {path}")
            if note.cluster_id != self._cluster_id:
                raise Refusal(f"The volume belongs to the cluster {note.cluster_id}.")
            # With its data wiped, a volume that has joined would come up as a replica of nothing.
            if has_data or (note.volume.state == "new" and (self.data.exists() or not note.volume.share)):
                self.tokens = note.tokens
                return note.volume
        elif has_data:
            raise Refusal(f"The volume has Cassandra's data, and no {NOTE} to say whose.")
        return self._write(Volume(id=str(uuid.uuid4())))

    def _write(self, volume: Volume) -> Volume:
        note = _Note(format=FORMAT, cluster_id=self._cluster_id, volume=volume, tokens=self.tokens)
        durable.write(self.root / NOTE, msgspec.json.encode(note))
        return volume
