"""CQL connections through the Cassandra driver.

The driver is large, so only code that speaks CQL imports this.
"""

import logging
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from cassandra import ConsistencyLevel
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, Session
from cassandra.policies import LoadBalancingPolicy

from pilotage.engines.cassandra import names

logging.getLogger("cassandra").setLevel(logging.CRITICAL)  # Every error that it logs is raised too.


def identifier(name: str) -> str:
    """Quote a name for use in a CQL statement."""
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def connect(
    hosts: Sequence[str],
    user: str,
    password: str,
    tls: ssl.SSLContext,
    policy: LoadBalancingPolicy,
    **options: object,
) -> Iterator[Session]:
    """Open a session over TLS, at QUORUM, and close it afterwards. `options` go to the driver's `Cluster`."""
    profile = ExecutionProfile(policy, consistency_level=ConsistencyLevel.QUORUM, request_timeout=20)
    cluster = Cluster(
        list(hosts),
        names.PORT,
        auth_provider=PlainTextAuthProvider(user, password),
        ssl_context=tls,
        protocol_version=4,
        execution_profiles={EXEC_PROFILE_DEFAULT: profile},
        schema_metadata_enabled=False,
        token_metadata_enabled=False,
        connect_timeout=10,
        control_connection_timeout=10,
        **options,
    )
    try:
        yield cluster.connect()
    finally:
        cluster.shutdown()
