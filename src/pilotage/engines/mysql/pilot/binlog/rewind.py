"""The file operations of a repair: save what the primary lacks, and cut it off. mysqld must be down."""

import hashlib
import logging
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.orders import Rescue
from pilotage.engines.mysql.pilot.binlog import reader
from pilotage.engines.mysql.pilot.binlog.reader import Binlog, BinlogError, Head, Transaction
from pilotage.pilot import durable

GTIDS_LIMIT = 512  # Characters of a GTID set in a report.

log = logging.getLogger(__name__)


class _UnsafeCut(Exception):
    """Why cutting the binlog might not undo what `keep` lacks, or might undo more."""


def rescue(data: Path, keep: GtidSet, folder: Path) -> Rescue | None:
    """Save the whole, non-empty transactions that `keep` lacks as a binlog in `folder`, if there are any.

    What cannot be read is skipped, but a failure to write raises OSError.
    """
    paths = _binlogs_since(data, keep) + _numbered(data, "relay")
    found = _lacking(paths, keep)
    if (first := next(found, None)) is None:
        return None
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / ".rescue.partial"
    try:
        with partial.open("wb") as file:
            file.write(reader.preamble(_description(paths)))
            saved, digest = _copy(chain([first], found), file)
        durable.sync(partial)
        # The digest tells apart different transactions that were given the same GTIDs.
        path = folder / f"{str(first[1].gtid).replace(':', '_')}-{saved.count()}-{digest[:16]}.binlog"
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    durable.sync(folder)
    durable.sync(folder.parent)
    return Rescue(file=str(path), count=saved.count(), gtids=abridged(str(saved)))


def unsavable(data: Path, keep: GtidSet, holds: GtidSet) -> GtidSet:
    """Return what `keep` lacks and `rescue` cannot save, as no log has it whole.

    `holds` is what mysqld last said it held.
    """
    heads = filter(None, map(_head, reversed(_numbered(data, "binlog"))))
    earlier = next((head.previous for head in heads if head.previous is not None), GtidSet())
    lacking = heartbeat.without_heartbeats(holds | earlier) - keep
    if lacking:
        for _, transaction in _whole_transactions(_binlogs_since(data, keep) + _numbered(data, "relay")):
            if lacking.has(transaction.uuid, transaction.number, transaction.tag):
                lacking -= transaction.gtid
    return lacking


def rewind(data: Path, keep: GtidSet) -> bool:
    """Cut a killed primary's last binlog at the first transaction that `keep` lacks.

    False, with nothing changed, on any doubt, or if there is nothing (more) to cut.
    """
    try:
        path = _last_binlog(data)
        with reader.opened(path) as file:
            cut = _find_cut(file, keep)
    except (_UnsafeCut, BinlogError, OSError) as error:
        log.warning("Cannot rewind: %s", error)
        return False
    if cut is not None:
        # The cut comes last: until it is made, a second run does all of this again.
        _remove(data, [data / "auto.cnf"])
        _remove(data, [data / "relay.index", *_numbered(data, "relay")])
        os.truncate(path, cut)
    durable.sync(path)  # Also with no cut, since an earlier run may have died just before this line.
    return cut is not None


def _numbered(data: Path, stem: str) -> list[Path]:
    paths = [path for path in data.glob(f"{stem}.*") if path.suffix[1:].isdecimal()]
    return sorted(paths, key=lambda path: int(path.suffix[1:]))


def _lacks(keep: GtidSet, transaction: Transaction) -> bool:
    return not heartbeat.matches(transaction.uuid, transaction.tag) and not keep.has(
        transaction.uuid, transaction.number, transaction.tag
    )


def _head(path: Path) -> Head | None:
    try:
        with reader.opened(path) as file:
            return file.head()
    except (BinlogError, OSError) as error:
        log.warning("Cannot read the start of %s: %s", path.name, error)
        return None


def _nothing_lacking_before(head: Head | None, keep: GtidSet) -> bool:
    return (
        head is not None and head.previous is not None and heartbeat.without_heartbeats(head.previous) <= keep
    )


def _binlogs_since(data: Path, keep: GtidSet) -> list[Path]:
    """Return the binlogs that may hold a transaction that `keep` lacks."""
    paths = _numbered(data, "binlog")
    for index in reversed(range(len(paths))):
        if _nothing_lacking_before(_head(paths[index]), keep):
            return paths[index:]
    return paths


def _description(paths: list[Path]) -> bytes | None:
    """Return the newest format description, which knows the most event types."""
    return next((head.description for head in map(_head, reversed(paths)) if head), None)


def _lacking(paths: list[Path], keep: GtidSet) -> Iterator[tuple[Binlog, Transaction]]:
    """Yield each transaction that is worth saving."""
    return (
        (file, found) for file, found in _whole_transactions(paths) if not found.empty and _lacks(keep, found)
    )


def _whole_transactions(paths: list[Path]) -> Iterator[tuple[Binlog, Transaction]]:
    """Yield each whole transaction, in a file that stays open until the next is asked for."""
    for path in paths:
        try:
            with reader.opened(path) as file:
                yield from ((file, found) for found in file.salvage() if found.whole)
        except OSError as error:
            log.warning("Cannot rescue all of %s: %s", path.name, error)


def _copy(found: Iterator[tuple[Binlog, Transaction]], target: BinaryIO) -> tuple[GtidSet, str]:
    """Write each transaction once, and return their GTIDs and a digest of their bytes."""
    saved = GtidSet()
    digest = hashlib.sha256()
    for source, transaction in found:
        if _lacks(saved, transaction):  # An applied transaction is in a relay log and in a binlog.
            for chunk in source.chunks(transaction.start, transaction.end):
                target.write(chunk)
                digest.update(chunk)
            saved |= transaction.gtid
    return saved, digest.hexdigest()


def abridged(gtids: str) -> str:
    """Shorten a GTID set to fit in a report."""
    if len(gtids) <= GTIDS_LIMIT:
        return gtids
    # Half a number would read as another GTID.
    return gtids[: max(gtids.rfind(mark, 0, GTIDS_LIMIT - 3) for mark in ":,") + 1] + "..."


def _last_binlog(data: Path) -> Path:
    """Return the file that crash recovery will read."""
    listed = (data / "binlog.index").read_text(errors="replace").splitlines()
    present = _numbered(data, "binlog")
    if not listed or not present or Path(listed[-1]).name != present[-1].name:
        raise _UnsafeCut("binlog.index does not end with the last binlog")
    return present[-1]


def _find_cut(file: Binlog, keep: GtidSet) -> int | None:
    """Return the offset of the first transaction that `keep` lacks, if any. Raise if it is unsafe to cut there."""
    head = file.head()
    if not head.in_use:
        raise _UnsafeCut("the last binlog was closed cleanly")
    if not _nothing_lacking_before(head, keep):
        raise _UnsafeCut("an earlier binlog may hold transactions that the primary lacks")
    cut = None
    for transaction in file.transactions():
        if _lacks(keep, transaction):
            cut = cut or transaction.start
        elif cut and not heartbeat.matches(transaction.uuid, transaction.tag):
            raise _UnsafeCut(
                f"the primary has {transaction.gtid}, which comes after a transaction that it lacks"
            )
    if file.ended:
        raise _UnsafeCut("the last binlog was being closed, so all of it is committed")
    return cut


def _remove(data: Path, paths: list[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
    durable.sync(data)
