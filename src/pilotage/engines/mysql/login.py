"""A MySQL connection from a credential Secret."""

import pymysql

from pilotage.client import login


class Login(login.Login):
    """The contents of a credential Secret, with which to connect to MySQL."""

    def connect(
        self, *, address: str = "", connect_timeout: float = 2, timeout: float = 30
    ) -> "pymysql.Connection[pymysql.cursors.Cursor]":
        """Open an autocommit connection. `address` spares the DNS lookup; the name is still verified."""
        connection = pymysql.Connection(
            host=self.host,
            port=self.port,
            user=self.username,
            password=self.password.encode(),  # pymysql would encode a str as Latin-1.
            database=self.database or None,
            ssl=self.tls,
            autocommit=True,
            read_timeout=timeout,
            write_timeout=timeout,
            defer_connect=True,
        )
        connection.connect(self.dial(address, connect_timeout))
        return connection
