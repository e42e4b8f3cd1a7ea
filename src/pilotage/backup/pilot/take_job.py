"""The Take job: takes one member's part of a backup. The member that finds every part in writes the manifest."""

import hashlib
from datetime import UTC, datetime

from pilotage.api import times, units
from pilotage.api.restore import BackupPart, Manifest
from pilotage.backup.pilot.driver import BackupDriver, BackupUpload, Interrupted
from pilotage.backup.repository import pieces
from pilotage.backup.repository.repository import Part
from pilotage.errors import Refusal


async def take(driver: BackupDriver, job: BackupUpload) -> Manifest | None:
    """Take and store this member's part. Return the manifest if that completed the backup."""
    repository, order = job.repository, job.order
    await repository.begin(order.id)  # It also fails on an unusable store before the server does any work.
    marked = await repository.damaged()  # Those of them that this part needs are sent again.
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
    folder = repository.pieces(order.id, job.shared)
    await repository.unmark_damaged(marked & {f"{folder}/{name}" for name in part.piece_names})
    await repository.write(repository.part_key(order.id, job.member), part, part.format)
    stored_parts = await repository.bucket.children(f"{repository.folder(order.id)}/parts")
    return (
        await _write_manifest(job) if all(f"{name}.json" in stored_parts for name in order.members) else None
    )


async def _write_manifest(job: BackupUpload) -> Manifest:
    """Check that every piece of every part is in the store and not known to be bad, and write the manifest."""
    repository, order = job.repository, job.order
    shares = []
    versions = []
    least_format = 1
    folder = repository.pieces(order.id, job.shared)
    present, marked = await pieces.whole(repository.bucket, folder), await repository.damaged()
    for member in sorted(order.members):
        key = repository.part_key(order.id, member)
        content = await repository.bucket.get(key) or b""
        share = BackupPart(member=member, sha256=hashlib.sha256(content).hexdigest())
        part = await repository.part(order.id, share)
        if lacking := part.piece_names - present:
            raise Refusal(f"The piece {min(lacking)} was sent, and is not in the store.")
        if bad := marked & {f"{folder}/{name}" for name in part.piece_names}:
            raise Interrupted(f"{min(bad)} was found to be damaged during the backup.")
        versions.append(part.version)
        least_format = max(least_format, part.format)
        shares.append(
            BackupPart(
                member=member,
                sha256=share.sha256,
                size=part.size,
                uploaded=part.uploaded,
                details=part.summary,
            )
        )
    encrypted_to = repository.bucket.keys.current
    manifest = Manifest(
        id=order.id,
        name=order.name,
        lineage=repository.lineage,
        version=max(versions, key=units.version),
        started=order.started,
        finished=times.text(datetime.now(UTC)),
        shares=tuple(shares),
        recipient=encrypted_to.recipient if encrypted_to else "",
        spec=order.spec,
    )
    await repository.write(repository.manifest_key(order.id), manifest, least_format)
    return manifest
