"""Logging in to a ring as an application does."""

from contextlib import AbstractContextManager

from cassandra import DriverException
from cassandra.cluster import NoHostAvailable, Session
from cassandra.connection import ConnectionException
from cassandra.policies import DCAwareRoundRobinPolicy
from cassandra.protocol import ErrorMessage

from pilotage.client import login
from pilotage.engines.cassandra import cql

FAILURES = (DriverException, NoHostAvailable, ConnectionException, ErrorMessage, OSError)


class Login(login.Login):
    """A login from one of the cluster's Secrets, which also names the local datacenter."""

    @property
    def datacenter(self) -> str:
        return self.values.get("datacenter", b"").decode()

    def connect(self, address: str = "", datacenter: str = "") -> AbstractContextManager[Session]:
        """Open a session.

        The driver finds the nodes by address, and each must show a certificate for the Service's name.
        """
        policy = DCAwareRoundRobinPolicy(datacenter or self.datacenter)
        options = {"server_hostname": self.host}
        return cql.connect(
            [address or self.host], self.username, self.password, self.tls, policy, ssl_options=options
        )
