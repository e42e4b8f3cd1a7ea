"""`pilotage check`: validate manifests with no Kubernetes."""

from dataclasses import asdict
from typing import Annotated

import typer

from pilotage.cli.check.findings import CheckResult, expand_directories, read
from pilotage.cli.output import OutputOption, UnusedOption, printable, show
from pilotage.errors import Refusal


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
    for name in expand_directories(files):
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
        for note in result.notes:
            print(printable(note))
        if result.skipped:
            print(f"Skipped {len(result.skipped)} resource(s) that are not Pilotage's.")
    raise typer.Exit(1 if result.problems else 0)
