"""Talking to the person at the terminal. Results go to stdout, and everything else to stderr."""

import json
import signal
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer
import yaml

from pilotage.api.schema import Json
from pilotage.errors import Refusal


class Format(StrEnum):
    JSON = "json"
    YAML = "yaml"


OutputOption = Annotated[Format | None, typer.Option("--output", "-o", help="Print the result as data.")]
PrintOption = Annotated[bool, typer.Option("--print", help="Show what would be created, and do nothing.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Text on one line, with nothing in it that a terminal would act on."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def show(data: Any, form: Format) -> None:
    text = json.dumps(data, indent=2)
    if form is Format.YAML:  # By way of JSON, so that shared values are not written as anchors.
        text = yaml.safe_dump(json.loads(text), sort_keys=False, allow_unicode=True).rstrip("\n")
    print(text, flush=True)


def as_list(items: Iterable[Json]) -> Json:
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Columns as kubectl prints them: nothing is cut or wrapped, so they can be searched."""
    cells = [[printable(str(cell)) or "-" for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def confirm(consequence: str, yes: bool) -> None:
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
