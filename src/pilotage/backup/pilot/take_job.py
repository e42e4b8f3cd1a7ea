"""The Take job: takes one member's part of a backup. The member that finds every part in writes the manifest."""

import hashlib
from datetime import UTC, datetime

from pilotage.api import times, units
from pilotage.api.restore import BackupPart, Manifest
from pilotage.backup.pilot.driver import BackupDriver, BackupUpload
from pilotage.backup.repository import pieces
from pilotage.backup.repository.repository import Part, encode_document
from pilotage.errors import Refusal


async def take(driver: BackupDriver, job: BackupUpload) -> Manifest | None:
    """Take and store this member's part. Return the manifest if that completed the backup."""
    repository, order = job.repository, job.order
    await repository.ids()  # Fail on an unusable store before the server does any work.
    copy = await driver.take(job)
    part = Part(
        version=copy.version,
        files=tuple(job.files),
        shared=job.shared,
        size=job.progress.total,
        uploaded=job.progress.uploaded,
        summary=copy.summary,
        details=copy.details,
    )
    await repository.bucket.put(repository.part_key(order.id, job.member), encode_document(part))
    stored_parts = await repository.bucket.children(f"{repository.folder(order.id)}/parts")
    return (
        await _write_manifest(job) if all(f"{name}.json" in stored_parts for name in order.members) else None
    )


async def _write_manifest(job: BackupUpload) -> Manifest:
    """Check that every piece of every part is in the store, and write the manifest."""
    repository, order = job.repository, job.order
    shares = []
    versions = []
    present = await pieces.whole(repository.bucket, repository.pieces(order.id, job.shared))
    for member in sorted(order.members):
        key = repository.part_key(order.id, member)
        content = await repository.bucket.get(key) or b""
        share = BackupPart(member=member, sha256=hashlib.sha256(content).hexdigest())
        part = await repository.part(order.id, share)
        for file in part.files:
            if not all(pieces.name(digest) in present for digest in file.pieces):
                raise Refusal(f"A piece of {file.path} was sent, and is not in the store.")
        versions.append(part.version)
        shares.append(
            BackupPart(
                member=member,
                sha256=share.sha256,
                size=part.size,
                uploaded=part.uploaded,
                details=part.summary,
            )
        )
    manifest = Manifest(
        id=order.id,
        name=order.name,
        lineage=repository.lineage,
        version=max(versions, key=units.version),
        started=order.started,
        finished=times.text(datetime.now(UTC)),
        shares=tuple(shares),
        spec=order.spec,
    )
    await repository.bucket.put(repository.manifest_key(order.id), encode_document(manifest))
    return manifest
