"""`pilotage check`: validate manifests with no Kubernetes."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from pilotage.cli.check.findings import CheckResult, read
from pilotage.cli.output import OutputOption, UnusedOption, printable, show
from pilotage.errors import Refusal

SUFFIXES = (".yaml", ".yml", ".json")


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
    result = CheckResult()
    for name in _expand_directories(files):
        result.add("<stdin>" if name == "-" else name, read(name))
    if result == CheckResult():
        raise Refusal(f"There are no resources in {printable(', '.join(files))}.")
    if output:
        show(asdict(result), output)
    elif result.problems:
        print(*result.problems, sep="\n")
    else:
        for title in result.valid:
            print(f"{printable(title)} is valid.")
        if result.skipped:
            print(f"Skipped {len(result.skipped)} resource(s) that are not Pilotage's.")
    raise typer.Exit(1 if result.problems else 0)


def _expand_directories(names: list[str]) -> Iterator[str]:
    for name in dict.fromkeys(names):
        if name != "-" and Path(name).is_dir():
            found = sorted(Path(name).glob("*"))
            yield from (str(path) for path in found if path.suffix in SUFFIXES and path.is_file())
        else:
            yield name
