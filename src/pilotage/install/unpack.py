"""`python -m pilotage.install.unpack FOLDER` writes the image's files, less Debian, for the Containerfile."""

import sys
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import host, image


def unpack(folder: Path) -> None:
    """Build the layers above Debian, and extract them into `folder`."""
    host.architecture()
    folder.mkdir(parents=True, exist_ok=True)
    for layer in image.contents():
        host.run("tar", "--extract", "--file", layer.path, "--directory", folder)


if __name__ == "__main__":
    try:
        unpack(Path(sys.argv[1]))
    except Refusal as refusal:
        sys.exit(str(refusal))
