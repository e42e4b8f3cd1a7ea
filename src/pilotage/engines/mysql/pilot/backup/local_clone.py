"""A backup by way of a copy on the member's own volume, for a server whose clone cannot be streamed."""

import asyncio
import contextlib
import shutil
from pathlib import Path

from pilotage.backup.pilot.driver import BackupUpload
from pilotage.engines.mysql.pilot.backup.clone_files import Layout
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.pilot.server.mysqld import Mysqld
from pilotage.engines.mysql.pilot.volume import Volume
from pilotage.errors import Refusal

SPARE = 256 * 2**20  # Left free for the server, which goes on writing.


async def upload(server: Mysqld, volume: Volume, job: BackupUpload, why: str) -> Layout:
    """Have the server clone itself onto its volume, upload that, and delete it. `why` it is not streamed."""
    try:
        await asyncio.to_thread(_make_room, volume, why)
        await _clone(server, volume.copy)
        files, folders = await asyncio.to_thread(_contents, volume.copy)
        await job.put(files, shared=True)
        return Layout(folders=folders)
    finally:
        await asyncio.to_thread(shutil.rmtree, volume.copy, True)


def _make_room(volume: Volume, why: str) -> None:
    """Remove what an earlier attempt left, and refuse if a copy of the data would not fit."""
    data = volume.data
    shutil.rmtree(volume.copy, ignore_errors=True)
    size = 0
    for path in (*data.rglob("*.ibd"), *data.glob("ibdata*"), *data.glob("undo*")):
        with contextlib.suppress(FileNotFoundError):
            size += path.stat().st_size
    if (free := shutil.disk_usage(data).free) < size + SPARE:
        raise Refusal(
            f"The server's clone cannot be streamed, since {why}. A copy of the data needs "
            f"{(size + SPARE) >> 20:,} MiB on the volume, which has {free >> 20:,} free: raise storage.size."
        )


def _contents(root: Path) -> tuple[dict[str, Path], tuple[str, ...]]:
    """Return the files and the folders below `root`, by their relative names."""
    found = {str(path.relative_to(root)): path for path in sorted(root.rglob("*"))}
    files = {name: path for name, path in found.items() if path.is_file()}
    return files, tuple(name for name, path in found.items() if path.is_dir())


async def _clone(server: Mysqld, target: Path) -> None:
    with server.session() as session:
        ((thread,),) = await session.run("SELECT CONNECTION_ID()")
        try:
            await session.run(f"CLONE LOCAL DATA DIRECTORY={sql.text(str(target))}")
        except asyncio.CancelledError:
            with contextlib.suppress(sql.Error):  # mysqld does not notice that the session is gone.
                await session.run(f"KILL {thread}")
            raise
