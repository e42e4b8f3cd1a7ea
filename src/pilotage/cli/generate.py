"""`./dev generate`: write the repository's files that are made from the source."""

import sys
from pathlib import Path

from pilotage.cli import engines
from pilotage.install.generate import chart, containerfile, guides, health, reference, schemas
from pilotage.install.objects import Installation

# Nothing else lives in these.
FOLDERS = (chart.FOLDER, reference.FOLDER, "schemas", "gitops")


def files() -> dict[str, str]:
    """Return the content of every generated file, by its path in the repository."""
    definitions = Installation(clusters=engines.DEFINITIONS, image="").definitions
    made = chart.files(engines.DEFINITIONS) | containerfile.files()
    return made | schemas.files(definitions) | health.files(definitions) | reference.files(definitions)


def stale(root: Path) -> dict[Path, str | None]:
    """Return each generated file that is out of date, with its right content, or None if it should go."""
    found = (path for folder in FOLDERS for path in (root / folder).rglob("*") if path.is_file())
    wanted = dict.fromkeys(found) | {
        root / name: text for name, text in (files() | guides.files(root)).items()
    }
    return {path: text for path, text in wanted.items() if not path.exists() or path.read_text() != text}


def write(root: Path) -> None:
    """Bring the generated files under `root` up to date."""
    for path, text in stale(root).items():
        if text is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        print("Removed" if text is None else "Wrote", path.relative_to(root))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
