"""Remake the table of mysqld's options that `pilotage check` and `diff` read, by asking real servers.

    python -m pilotage.lab.mysql_catalog MYSQLD [MYSQLD ...]

Give one mysqld for each release that the table is to know. Each is asked for a minute or so, with no network.
"""

import contextlib
import getpass
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import ER

from pilotage.engines.mysql import settings
from pilotage.engines.mysql.operator import catalog

_PLUGINS = "--plugin-load=semisync_source.so;semisync_replica.so;mysql_clone.so"
_OPTION = re.compile(r"^  (?:-., )?--([\w.-]+)\[?(=#|=name)?", re.MULTILINE)
_SWITCH = re.compile(r"^([\w.-]+) +(?:TRUE|FALSE)$", re.MULTILINE)


def main(programs: list[str]) -> None:
    releases = dict(map(_describe, programs))
    # One option a line, so that a new release makes a readable diff.
    text = json.dumps(releases, sort_keys=True, separators=(",", ":"))
    catalog.FILE.write_text(re.sub(r',("[\w.]+":)', r",\n\1", text) + "\n")


def _describe(program: str) -> tuple[str, dict[str, Any]]:
    """Return a mysqld's version, its options and collations, and which variables are dynamic."""
    argv = [program, "--no-defaults", f"--user={getpass.getuser()}"]
    manual = _help(argv, _PLUGINS)
    switches = set(_SWITCH.findall(manual))
    with _server(argv) as cursor:
        values = dict(_query(cursor, "SHOW GLOBAL VARIABLES"))
        options = {}
        for spelled, argument in _OPTION.findall(manual):
            name = settings.option(spelled)
            if argument == "=#":
                whole = re.fullmatch(r"-?[0-9]+", values.get(name, ""))
                options[name] = ["integer" if whole else "number"]
            elif spelled in switches and not argument:
                options[name] = ["switch"]
            else:
                options[name] = _choices(argv, spelled, values[name]) if name in values else ["text"]
        collations: dict[str, list[str]] = {}
        for collation, charset, *_ in _query(cursor, "SHOW COLLATION"):
            collations.setdefault(charset, []).append(collation)
        dynamic = [name for name in sorted(values) if _is_dynamic(cursor, name)]
    release = {"options": options, "collations": collations, "dynamic": dynamic}
    return values["version"].partition("-")[0], release


def _is_dynamic(cursor: Any, name: str) -> bool:
    """Whether SET GLOBAL can change a variable. One that refuses only this value can."""
    try:
        cursor.execute(f"SET GLOBAL {name} = @@GLOBAL.{name}")
    except pymysql.MySQLError as error:
        return error.args[0] not in (ER.INCORRECT_GLOBAL_LOCAL_VAR, ER.UNKNOWN_SYSTEM_VARIABLE)
    return True


def _choices(argv: list[str], spelled: str, default: str) -> list[str]:
    """Return the kind of an option that is not a number or a switch, followed by its choices.

    They are found by trying numbers, since mysqld also takes each choice by its number.
    """
    if re.fullmatch(r"(\w+=o(n|ff),?)+", default):
        return ["flags", *re.findall(r"(\w+)=", default)]

    def at(number: int) -> str:
        shown = re.search(
            rf"^{spelled} +([A-Za-z][\w,-]*)$", _help(argv, f"--{spelled}={number}"), re.MULTILINE
        )
        return shown[1] if shown else ""

    if settings.why_owned(settings.option(spelled)) or spelled.startswith("ndb") or not at(1):
        return ["text"]
    is_set = "," in at(3)
    numbers = (1 << bit for bit in range(64)) if is_set else range(64)
    found = sorted({word for value in takewhile(bool, map(at, numbers)) for word in value.split(",")})
    found = [word for word in found if not word.startswith("NOT_USED")]  # Gaps among sql_mode's bits.
    return ["some" if is_set else "one", *found] if 1 < len(found) < 64 else ["text"]


def _help(argv: list[str], *options: str) -> str:
    """Return mysqld's help, which shows each option's value after `options` are read.

    It is empty if mysqld refuses one.
    """
    done = subprocess.run([*argv, *options, "--help", "--verbose"], capture_output=True, text=True)
    return "" if done.returncode else done.stdout


def _query(cursor: Any, statement: str) -> list[Any]:
    cursor.execute(statement)
    return list(cursor.fetchall())


@contextlib.contextmanager
def _server(argv: list[str]) -> Iterator[Any]:
    """Run a temporary mysqld with no network, and yield a cursor on it."""
    with tempfile.TemporaryDirectory() as folder:
        argv = [*argv, f"--datadir={folder}/data"]
        socket = Path(folder, "socket")
        subprocess.run([*argv, "--initialize-insecure"], capture_output=True, check=True)
        alone = ["--skip-networking", "--mysqlx=OFF", f"--socket={socket}"]
        with subprocess.Popen([*argv, _PLUGINS, *alone], stderr=subprocess.DEVNULL) as server:
            try:
                while not socket.exists() and server.poll() is None:
                    time.sleep(0.1)
                with pymysql.connect(unix_socket=str(socket), user="root", autocommit=True) as connection:
                    yield connection.cursor()
            finally:
                server.kill()


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
