"""The flag `--mysql-versions`, which `install` and `operator` share."""

import re
from typing import Annotated

import typer

from pilotage.api.mysql import PINNABLE, PINNED


def parse_versions(text: str) -> tuple[str, ...]:
    """Split the flag's value into versions."""
    return tuple(version for word in text.split(",") if (version := word.strip()))


def _checked(text: str) -> str:
    for version in parse_versions(text):
        if not re.fullmatch(PINNABLE, version):
            raise typer.BadParameter(f"{version!r} is not a patch release of MySQL {' or '.join(PINNED)}.")
    return text


MySQLVersionsOption = Annotated[
    str,
    typer.Option(
        "--mysql-versions",
        metavar="A,B",
        envvar="PILOTAGE_MYSQL_VERSIONS",
        callback=_checked,
        help=f"The patch releases that new MySQL clusters start on. Default: {','.join(PINNED.values())}.",
    ),
]
