"""Names a backup's snapshot, and the folder of the snapshot repository that holds it. No I/O.

A cluster's first folder is `snapshots`. It begins another when an object in the last is known to be damaged,
because the server never sends a file again that it believes its repository to have.
"""

import re
import secrets

from pilotage.api.restore import Manifest
from pilotage.errors import Refusal

FIRST_FOLDER = "snapshots"
FOLDER_KEY = "folder"  # In a manifest's summary. Without it, the snapshot is in the first folder.


def snapshot(backup: str) -> str:
    """Return the snapshot's name for a backup's ID. The servers allow only lower case."""
    return backup.lower()


def is_folder(name: str) -> bool:
    """Return whether this entry of a cluster's folder is a snapshot repository."""
    return bool(re.fullmatch(f"{FIRST_FOLDER}(-[0-9a-f]{{8}})?", name))


def new_folder() -> str:
    return f"{FIRST_FOLDER}-{secrets.token_hex(4)}"


def folder(manifest: Manifest) -> str:
    """Return the folder that holds a backup's snapshot."""
    name = str(manifest.shares[0].details.get(FOLDER_KEY, FIRST_FOLDER))
    if not is_folder(name):
        raise Refusal(f"The manifest of {manifest.id} names {name!r}, which is not a folder of snapshots.")
    return name
