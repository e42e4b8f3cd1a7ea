"""How Elasticsearch and OpenSearch differ. For security, see `pilot/security.py`."""

from collections.abc import Mapping

from msgspec import Struct

from pilotage.api import search
from pilotage.api.schema import Definition

Series = tuple[int, ...]  # Such as (8, 19).


class Flavour(Struct, frozen=True, kw_only=True):
    """The names, image and supported versions of one of the two servers."""

    name: str  # Of the engine, the container, the program, and its files.
    title: str
    definition: Definition
    repository: str  # Of its image.
    env_prefix: str  # What its environment variables start with.
    tool_options: str  # The variable with JVM options for its tools.
    master: str  # Its word for master, in roles, settings and the API.
    oldest: int  # The first major that is supported.
    pinned: Mapping[str, str]  # The release to run for a series; any other series starts on its .0.
    gateways: Mapping[Series, Series]  # From each series on, the oldest of the last major that can reach it.
    # Patch releases of these series came out together. This numbers the round of each series' first release.
    release_rounds: Mapping[Series, int] = {}
    unsupported_roles: tuple[str, ...] = ()
    reloadable: Mapping[
        str, Series
    ]  # Patterns of the secure settings that need no restart, from which release on.

    @property
    def home(self) -> str:
        return f"/usr/share/{self.name}"

    @property
    def data(self) -> str:
        return f"{self.home}/data"

    def base(self, cluster: str) -> str:
        """Return the name of the cluster's client Service, with which its other objects' names start."""
        return f"{cluster}-{self.definition.infix}"


_CLOUD_CLIENTS: dict[str, Series] = dict.fromkeys(
    ("s3.client.*", "gcs.client.*", "azure.client.*", "discovery.ec2.*"), ()
)

ELASTICSEARCH = Flavour(
    name="elasticsearch",
    title="Elasticsearch",
    definition=search.ELASTICSEARCH,
    repository="docker.elastic.co/elasticsearch/elasticsearch",
    env_prefix="ES",
    tool_options="CLI_JAVA_OPTS",
    master="master",
    oldest=8,
    pinned={"8.19": "8.19.21"},
    gateways={(9, 0): (8, 18), (9, 1): (8, 19)},
    release_rounds={(8, 18): 0, (9, 0): 0, (8, 19): 3, (9, 1): 3, (9, 2): 9, (9, 3): 14},
    reloadable={
        **_CLOUD_CLIENTS,
        "xpack.notification.*": (),
        "xpack.monitoring.exporters.*.auth.secure_password": (),
        "xpack.security.authc.realms.*.secure_bind_password": (8, 13),
        "xpack.security.authc.realms.jwt.*.client_authentication.shared_secret": (8, 13),
        "cluster.remote.*.credentials": (8, 13),
    },
)
OPENSEARCH = Flavour(
    name="opensearch",
    title="OpenSearch",
    definition=search.OPENSEARCH,
    repository="docker.io/opensearchproject/opensearch",
    env_prefix="OPENSEARCH",
    tool_options="OPENSEARCH_JAVA_OPTS",
    master="cluster_manager",
    oldest=2,
    pinned={"2.19": "2.19.1", "3.5": "3.5.0"},
    gateways={(3, 0): (2, 19)},
    unsupported_roles=("data_content", "data_hot", "data_warm", "data_cold", "data_frozen", "transform"),
    reloadable=_CLOUD_CLIENTS,
)
BY_NAME = {flavour.name: flavour for flavour in (ELASTICSEARCH, OPENSEARCH)}
