"""`pilotage check`."""

import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated

import typer

from pilotage.cli import manifest, review
from pilotage.cli.output import OutputOption, printable, show
from pilotage.errors import Refusal

MAX_MIB = 16
SUFFIXES = (".yaml", ".yml", ".json")
# kubectl's flags are taken, as by every verb, and mean nothing offline.
UnusedOption = Annotated[str, typer.Option("--namespace", "-n", "--context", "--kubeconfig", hidden=True)]


@dataclass(frozen=True)
class Finding:
    file: str
    line: int
    field: str
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return printable(": ".join(filter(None, (place, self.field, self.message))))


@dataclass
class Verdict:
    valid: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)

    def add(self, file: str, content: bytes) -> None:
        try:
            for document in manifest.documents(content):
                for node in review.resources(document):
                    self._judge(file, node)
        except manifest.Unreadable as error:
            self.problems.append(Finding(file, error.line, "", str(error)))

    def _judge(self, file: str, node: manifest.Node) -> None:
        if review.is_foreign(node):
            self.skipped.append(review.title(node))
        elif found := review.problems(node):
            findings = (
                Finding(file, node.nearest(each.path).line, each.field, each.message) for each in found
            )
            self.problems += sorted(findings, key=lambda each: each.line)
        else:
            self.valid.append(review.title(node))


def check(
    files: Annotated[
        list[str],
        typer.Option(
            "--filename", "-f", metavar="FILE", help="A file, a directory, or - for stdin. Repeatable."
        ),
    ],
    output: OutputOption = None,
    unused: UnusedOption = "",
) -> None:
    """Validate manifests offline, and name the file, line and field of every problem."""
    verdict = Verdict()
    for name in _expanded(files):
        verdict.add("<stdin>" if name == "-" else name, read(name))
    if verdict == Verdict():
        raise Refusal(f"There are no resources in {printable(', '.join(files))}.")
    if output:
        show(asdict(verdict), output)
    elif verdict.problems:
        print(*verdict.problems, sep="\n")
    else:
        lines = [f"{printable(each)} is valid." for each in verdict.valid]
        passed = [f"Passed over, as not Pilotage's: {len(verdict.skipped)}."] * bool(verdict.skipped)
        print(*lines, *passed, sep="\n")
    raise typer.Exit(bool(verdict.problems))


def _expanded(names: list[str]) -> Iterator[str]:
    for name in dict.fromkeys(names):
        if name != "-" and Path(name).is_dir():
            found = sorted(Path(name).glob("*"))
            yield from (str(each) for each in found if each.suffix in SUFFIXES and each.is_file())
        else:
            yield name


def read(name: str) -> bytes:
    limit = MAX_MIB << 20
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise Refusal(f"Cannot read {printable(name)}: {error.strerror}.") from error
    if len(content) > limit:
        raise Refusal(f"{printable(name)} is larger than {MAX_MIB} MiB, which is the most that check reads.")
    return content
