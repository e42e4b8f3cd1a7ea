"""Keeps the image's tag, where the README and the guides show it, at the version of Pilotage."""

import re
from pathlib import Path

from pilotage import __version__

TAG = re.compile(r"(?<=REGISTRY/pilotage:)\d+(\.\w+)+")


def files(root: Path) -> dict[str, str]:
    """Return the text of each page under `root` that shows the tag, with the current one, by path."""
    pages = {str(page.relative_to(root)): page.read_text() for page in _pages(root)}
    return {name: TAG.sub(__version__, text) for name, text in pages.items() if TAG.search(text)}


def _pages(root: Path) -> list[Path]:
    return [*root.glob("README.md"), *root.glob("docs/*.md")]
