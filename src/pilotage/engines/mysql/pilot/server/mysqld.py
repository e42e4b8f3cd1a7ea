"""One run of the mysqld program."""

import asyncio
import os
import re
import secrets
import tempfile
from pathlib import Path
from typing import Any

import pymysql

from pilotage.api.pod import PRIVATE
from pilotage.engines.mysql import names
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.orders import Settings
from pilotage.engines.mysql.pilot.server import boot, options, sizing, sql
from pilotage.engines.mysql.pilot.zones import time_zones
from pilotage.engines.mysql.settings import render
from pilotage.pilot.problems import describe_exit
from pilotage.pilot.run import PilotContext

# An applier has reached its goal. mysqld logs that several times a second while it follows a source.
_NOISY_LINE = b"[MY-010379]"


class Failure(Exception):
    """mysqld ended in failure. The message is its first error, or how it ended."""


class Program:
    """A mysqld process with these options and no others. It keeps the first error that mysqld logs."""

    def __init__(self, context: PilotContext, name: str, settings: Settings, *arguments: str) -> None:
        file = Path(PRIVATE) / f"{name}.cnf"
        file.write_text(render(time_zones.bootable(settings)))
        self.error = ""
        self._problems = context.resource.problems
        arenas = os.environ.get("MALLOC_ARENA_MAX") or str(sizing.arenas(context.environment.memory))
        self.child = context.children.start(
            ["mysqld", f"--defaults-file={file}", *arguments],
            self._on_line,
            env={"MALLOC_ARENA_MAX": arenas},
            hidden=_NOISY_LINE,
        )

    def _on_line(self, line: str) -> None:
        line = line.partition("IDENTIFIED")[0]  # A failed boot statement is quoted, and holds a password.
        match = re.search(r"\[ERROR\] (?:\[[^]]*\] )*(.*)", line)
        error = match[1][:300] if match else ""
        self.error = self.error or error
        if "[Repl]" not in line:  # An applier's error can quote a row.
            self._problems.note_line(line, error)

    @property
    def failure(self) -> str:
        return self.error or describe_exit(self.child.status or 0)

    async def finish(self) -> None:
        """Wait for the process to end, and raise Failure unless it ends well."""
        try:
            if await self.child.wait():
                raise Failure(self.failure)
        finally:
            await self.child.kill()


class Mysqld(Program):
    """A mysqld that runs as a server. It boots read-only and offline. Options in `last` override all others."""

    def __init__(
        self, context: PilotContext, data: Path, tunable: Settings, last: Settings | None = None
    ) -> None:
        self._address = context.environment.pod_ip
        self._password = _password()
        self.peer_password = _password()
        self.version = ""
        self.refused_the_pilot = False
        self.certificates = context.certificates.loaded
        self.settings = dict(tunable)
        """The tunable settings in effect."""
        self.written = GtidSet()
        """The transactions that it had executed when it was last observed, without heartbeats."""
        self.channel_lock = asyncio.Lock()
        """Held while the channel to an outside source is changed. mysqld's replication tables block meanwhile."""
        # A killed server leaves its PID there, which after a restart of the container may be another's.
        Path(f"{options.SOCKET}.lock").unlink(missing_ok=True)
        options.BOOT_FILE.write_text(boot.statements(self._password, self.peer_password))
        placed = options.placed(data, options.temporary_folder(Path(context.environment.data), data))
        super().__init__(context, "my", tunable | placed | options.owned(context.environment) | (last or {}))

    def session(self) -> sql.Session:
        """Return a new session as the pilot's account."""
        return sql.Session(self._address, self._password)

    def admin_connection(self) -> "pymysql.Connection[Any]":
        """Open a blocking connection as the pilot's account, for use in a thread."""
        return pymysql.connect(
            host=self._address,
            port=names.ADMIN_PORT,
            user=sql.PILOT,
            password=self._password,
            ssl=sql.LOCAL_TLS,
        )

    def socket_connection(self) -> "pymysql.Connection[Any]":
        """Open a blocking connection through the Unix socket, as the superuser, who alone needs no TLS there."""
        return pymysql.connect(read_default_file=names.SUPERUSER_FILE, ssl_disabled=True)

    async def connect(self) -> sql.Session:
        """Wait for the server to answer, however long crash recovery takes. Raise Failure if it ends first."""
        session = self.session()
        while self.child.status is None:
            try:
                async with asyncio.timeout(5):
                    ((self.version,),) = await session.run("SELECT SUBSTRING_INDEX(VERSION(), '-', 1)")
            except TimeoutError:
                continue
            except sql.Error as error:
                if not 2000 <= sql.code(error) < 3000:  # Not the client's own "cannot connect".
                    self.error = f"it refuses the pilot: {sql.message(error)}"
                    self.refused_the_pilot = True
                    await self.child.kill()
                await asyncio.sleep(0.05)
            else:
                options.BOOT_FILE.unlink(missing_ok=True)
                self.error = ""
                return session
        raise Failure(self.failure)


async def initialise(context: PilotContext, data: Path, tunable: Settings) -> None:
    """Create an empty data directory."""
    # The doublewrite buffer guards nothing here: a directory that is not finished is thrown away.
    arguments = (
        "--initialize-insecure",
        "--skip-log-bin",
        "--innodb-doublewrite=OFF",
        "--auto-generate-certs=OFF",
    )
    await Program(context, "initialise", tunable | options.placed(data), *arguments).finish()


async def validate(context: PilotContext, tunable: Settings) -> None:
    """Have mysqld read these settings, away from the data."""
    with tempfile.TemporaryDirectory() as empty:
        await Program(
            context, "validate", tunable | options.placed(Path(empty)), "--validate-config"
        ).finish()


def _password() -> str:
    """Return a random password within replication's 32 characters that fits any password policy."""
    return secrets.token_urlsafe(20) + "aA1-"
