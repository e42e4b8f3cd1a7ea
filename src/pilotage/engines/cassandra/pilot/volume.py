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


class Disk:
    def __init__(self, root: Path, cluster_id: str) -> None:
        """Refuses data that is not this cluster's, which no server may start on."""
        self.root, self._cluster_id = root, cluster_id
        self.volume = self._read()

    def note(self, **changes: Any) -> None:
        if (new := msgspec.structs.replace(self.volume, **changes)) != self.volume:
            self.volume = self._write(new)

    def free(self) -> int:
        return shutil.disk_usage(self.root).free

    def snapshots(self) -> set[str]:
        """The tags of ours."""
        return {path.name for path in self.root.glob(f"data/*/*/snapshots/{names.SNAPSHOT_PREFIX}*")}

    def _read(self) -> Volume:
        path = self.root / NOTE
        has_data = any(self.root.glob("data/system/local-*/*-Data.db"))
        if path.exists():
            try:
                note = stored.decode(path.read_bytes(), _Note, FORMAT, f"The file {path}")
            except msgspec.DecodeError as error:
                raise Refusal(f"The file {path} is damaged: {error}.") from error
            if note.cluster_id != self._cluster_id:
                raise Refusal(f"The volume belongs to the cluster {note.cluster_id}.")
            # With its data wiped, a volume that has joined would come up as a replica of nothing.
            if has_data or note.volume.state == "new":
                return note.volume
        elif has_data:
            raise Refusal(f"The volume has Cassandra's data, and no {NOTE} to say whose.")
        return self._write(Volume(id=str(uuid.uuid4())))

    def _write(self, volume: Volume) -> Volume:
        note = _Note(format=FORMAT, cluster_id=self._cluster_id, volume=volume)
        durable.write(self.root / NOTE, msgspec.json.encode(note))
        return volume
