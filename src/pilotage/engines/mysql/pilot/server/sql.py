"""Sessions with the pilot's own mysqld, and quoting for what they say."""

import asyncio
import ssl
import warnings
from typing import Any, Self

import pymysql
from pymysql.converters import escape_string

from pilotage.engines.mysql.names import ADMIN_PORT
from pilotage.engines.mysql.pilot.server import tls_only

PILOT = "pilotage_pilot"
Error = pymysql.MySQLError
# Picks an applier's error from those of its workers. 3030 only says that another worker failed first.
APPLIER_ERROR = "IFNULL(NULLIF(MAX(NULLIF(LAST_ERROR_NUMBER, 3030)), 0), MAX(LAST_ERROR_NUMBER))"

# The other end is this pilot's own child. TLS is only what the password exchange asks for.
LOCAL_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
LOCAL_TLS.check_hostname = False
LOCAL_TLS.verify_mode = ssl.CERT_NONE
# Whatever the user's config makes of these, the pilot's statements mean the same.
_SESSION = (
    "SET SESSION sql_mode='', max_execution_time=0, wait_timeout=31536000, transaction_read_only=OFF, "
    "lock_wait_timeout=2, sql_select_limit=18446744073709551615, completion_type=NO_CHAIN, NAMES utf8mb4"
)

warnings.filterwarnings("ignore", category=pymysql.Warning)


def text(value: str) -> str:
    """Quote a value as a SQL string."""
    return f"'{escape_string(value)}'"


def identifier(name: str) -> str:
    """Quote a name for use in SQL."""
    return "`" + name.replace("`", "``") + "`"


def code(error: Error) -> int:
    """Return MySQL's number for an error, or 0. Those from 2000 to 2999 are the client's own."""
    return error.args[0] if error.args and isinstance(error.args[0], int) else 0


def message(error: Error) -> str:
    """Return an error's text without its number."""
    return str(error.args[-1]) if error.args else type(error).__name__


class Session:
    """A connection that opens when first used, and again after it was cut off. It serves one caller at a time."""

    def __init__(
        self,
        address: str,
        password: str,
        port: int = ADMIN_PORT,
        user: str = PILOT,
        tls: ssl.SSLContext = LOCAL_TLS,
    ) -> None:
        self._address = address
        self._password = password
        self._port = port
        self._user = user
        self._tls = tls
        self._connection: Any = None

    async def run(self, *statements: str) -> list[tuple[Any, ...]]:
        """Run the statements in one round trip, and return the rows of the first."""
        try:
            return await self._execute(";".join(statements))
        except Error:
            self.close()  # Results may be left unread, and the session half set up.
            raise

    async def attempt(self, statement: str) -> None:
        """Run one statement that the server may refuse or interrupt. That is no error, and keeps the session."""
        try:
            await self._execute(statement)
        except Error as error:
            if 2000 <= code(error) < 3000:
                self.close()
                raise

    async def _execute(self, text: str) -> list[tuple[Any, ...]]:
        try:
            if not self._connection or self._connection.closed:
                await self._connect()
            cursor = await self._connection.cursor()
            await cursor.execute(text)
            rows = list(await cursor.fetchall() or ())
            await cursor.close()
        except (OSError, AttributeError) as error:  # The latter is aiomysql's, if it is closed meanwhile.
            self.close()
            raise pymysql.OperationalError(2013, f"lost the connection to mysqld: {error}") from error
        except asyncio.CancelledError:
            self.close()
            raise
        return rows

    async def _connect(self) -> None:
        self._connection = await tls_only.connect(
            host=self._address,
            port=self._port,
            user=self._user,
            password=self._password.encode().decode("latin-1"),  # It is sent as Latin-1.
            ssl=self._tls,
            charset="utf8mb4",
            autocommit=True,
            init_command=_SESSION,
        )

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
