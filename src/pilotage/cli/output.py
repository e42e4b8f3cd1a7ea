"""Print to the terminal, and ask the user. Results go to stdout, and everything else to stderr."""

import difflib
import json
import signal
import sys
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer

from pilotage.api.schema import Json
from pilotage.errors import Refusal


class Format(StrEnum):
    """The values of `--output`."""

    JSON = "json"
    YAML = "yaml"


OutputOption = Annotated[Format | None, typer.Option("--output", "-o", help="Print the result as data.")]
PrintOption = Annotated[bool, typer.Option("--print", help="Show what would be created, and do nothing.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
# For verbs that work offline: they accept kubectl's flags, as every verb does, and ignore them.
UnusedOption = Annotated[str, typer.Option("--namespace", "-n", "--context", "--kubeconfig", hidden=True)]


def say(message: str) -> None:
    """Print progress or a remark to stderr."""
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Escape newlines and control characters, so that a terminal acts on nothing in the text."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def suggestion(word: str, choices: Collection[str]) -> str:
    """Return "; did you mean CHOICE?" to end a message with, or "" if no choice is close to `word`."""
    spellings = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower()[:100], spellings, n=1, cutoff=0.7)
    return f"; did you mean {spellings[close[0]]}?" if close else ""


def show(data: Any, form: Format) -> None:
    """Print data as JSON or YAML."""
    text = json.dumps(data, indent=2)
    if form is Format.YAML:  # By way of JSON, so that shared values are not written as anchors.
        import yaml  # Here, since the operator imports this module and prints no YAML.

        text = yaml.safe_dump(json.loads(text), sort_keys=False, allow_unicode=True).rstrip("\n")
    print(text, flush=True)


def as_list(items: Iterable[Json]) -> Json:
    """Wrap objects in a Kubernetes List."""
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Format columns as kubectl does: nothing is cut or wrapped, so they can be searched."""
    cells = [[printable(str(cell)) or "-" for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def confirm(consequence: str, yes: bool) -> None:
    """State a consequence and ask whether to go ahead, unless `yes`. Raises Refusal if not."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise Refusal(f"{consequence}: give --yes to go ahead, since there is no terminal to ask on.")
    # asyncio's own handler would keep Ctrl-C from ending the prompt.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        agreed = typer.confirm(f"{consequence}. Go ahead?", err=True)
    finally:
        signal.signal(signal.SIGINT, handler)
    if not agreed:
        raise Refusal("Nothing was done.")
