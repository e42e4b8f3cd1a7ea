"""Read and check files, and place each problem at its file and line."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pilotage.cli.check import manifest, notes, review
from pilotage.cli.output import printable
from pilotage.errors import Refusal

MAX_MIB = 16
SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Finding:
    """One problem, with its place in a file."""

    file: str
    line: int
    field: str
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return printable(": ".join(filter(None, (place, self.field, self.message))))


@dataclass
class CheckResult:
    """The outcome of checking some files. Its fields are the keys of `check -o json`."""

    valid: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, file: str, content: bytes) -> None:
        """Check every resource in one file."""
        try:
            for document in manifest.documents(content):
                for node in review.resources(document):
                    self._check(file, node)
        except manifest.UnreadableManifest as error:
            self.problems.append(Finding(file, error.line, "", str(error)))

    def _check(self, file: str, node: manifest.YamlNode) -> None:
        if review.is_foreign(node):
            self.skipped.append(review.title(node))
        elif found := review.problems(node):
            findings = (
                Finding(file, node.nearest(problem.path).line, problem.field, problem.message)
                for problem in found
            )
            self.problems += sorted(findings, key=lambda finding: finding.line)
        else:
            self.valid.append(review.title(node))
            self.notes += [f"{review.title(node)} {note}" for note in notes.of(review.body(node))]


def read(name: str) -> bytes:
    """Return the content of a file, or of stdin for `-`. Refuse one that is too large."""
    limit = MAX_MIB << 20
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise Refusal(f"Cannot read {printable(name)}: {error.strerror}.") from error
    if len(content) > limit:
        raise Refusal(f"{printable(name)} is larger than {MAX_MIB} MiB, which is the most that check reads.")
    return content


def expand_directories(names: list[str]) -> Iterator[str]:
    """Yield each name once, with a directory's manifests in place of the directory."""
    for name in dict.fromkeys(names):
        if name != "-" and Path(name).is_dir():
            found = sorted(Path(name).glob("*"))
            yield from (str(path) for path in found if path.suffix in SUFFIXES and path.is_file())
        else:
            yield name
