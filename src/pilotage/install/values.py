"""An installation's settings. They are the chart's values, and what `pilotage install --values` reads."""

from typing import Annotated, Literal

from pilotage import __version__
from pilotage.api.cluster import OBJECT_NAME
from pilotage.api.mysql import PINNABLE, PINNED
from pilotage.api.schema import Input, Json, doc

REGISTRY = r"^([A-Za-z0-9][-A-Za-z0-9.]*(:[0-9]+)?(/[a-z0-9][-a-z0-9._]*)*/?)?$"
REPOSITORY = r"^[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*$"
TAG = r"^([A-Za-z0-9_][-A-Za-z0-9._]*)?$"
DIGEST = r"^(sha256:[0-9a-f]{64})?$"
MAX_REPLICAS = 9

Namespace = Annotated[str, doc("A namespace.", pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)]
Labels = dict[str, str]
LogFormat = Literal["json", "text"]


class Image(Input, frozen=True, kw_only=True):
    """Where the image of the operator and the pilot is."""

    registry: Annotated[str, doc("HOST or HOST/PATH.", pattern=REGISTRY, min_length=1)] = "localhost"
    repository: Annotated[str, doc("Its name there.", pattern=REPOSITORY)] = "pilotage"
    tag: Annotated[str, doc("Default: the version of Pilotage.", pattern=TAG, max_length=128)] = ""
    digest: Annotated[str, doc("Pins the image, as sha256:...", pattern=DIGEST)] = ""

    @property
    def reference(self) -> str:
        """The image's full name, with its tag and any digest."""
        name = f"{self.registry.rstrip('/')}/{self.repository}:{self.tag or __version__}"
        return f"{name}@{self.digest}" if self.digest else name


class PullSecret(Input, frozen=True, kw_only=True):
    """A reference to a Secret with a registry's login."""

    name: Annotated[str, doc("The Secret's name.", pattern=OBJECT_NAME, max_length=253)]


class Resources(Input, frozen=True, kw_only=True):
    """The CPU and memory of the operator's container."""

    limits: Annotated[dict[str, int | float | str], doc("The most that it may use.")] = {}
    requests: Annotated[dict[str, int | float | str], doc("What is reserved for it.")] = {}


class NetworkPolicy(Input, frozen=True, kw_only=True):
    """Which NetworkPolicies are installed, and whom they admit."""

    operator: Annotated[bool, doc("Admit only scrapes to the operator's pods.")] = False
    database_namespaces: Annotated[
        tuple[Namespace, ...], doc("The namespaces whose database pods get a policy.")
    ] = ()
    clients: Annotated[
        tuple[Json, ...], doc("Who reaches the databases' client port, as `from` entries. Default: anyone.")
    ] = ()
    scrapers: Annotated[tuple[Json, ...], doc("Who reaches the metrics port. Default: anyone.")] = ()
    peers: Annotated[
        tuple[Json, ...], doc("Members elsewhere, such as on other sites. They reach every port.")
    ] = ()


class Monitoring(Input, frozen=True, kw_only=True):
    """Which objects for Prometheus Operator and Grafana are installed."""

    pod_monitors: Annotated[bool, doc("PodMonitors for the operator and the pilots.")] = False
    rules: Annotated[bool, doc("A PrometheusRule with the alerts.")] = False
    dashboard: Annotated[bool, doc("A ConfigMap with the dashboard, for Grafana's sidecar.")] = False
    labels: Annotated[Labels, doc("Labels on these objects, by which Prometheus selects them.")] = {}
    runbooks: Annotated[str, doc("The URL of docs/runbooks.md, to which each alert links.")] = ""


class Values(Input, frozen=True, kw_only=True):
    """The settings of Pilotage's operator."""

    image: Annotated[Image, doc("The image of the operator and the pilot.")] = Image()
    image_pull_secrets: Annotated[
        tuple[PullSecret, ...],
        doc("For the operator's pods and every database pod. Each namespace needs its own copy."),
    ] = ()
    database_registry: Annotated[
        str, doc("HOST/PATH, from which the stock database images are pulled.", pattern=REGISTRY)
    ] = ""
    mysql_versions: Annotated[
        tuple[Annotated[str, doc("A patch release of MySQL 8.4 or 9.7.", pattern=PINNABLE)], ...],
        doc(
            "The patch releases that new MySQL clusters start on, one for each series. "
            f"Default: {' and '.join(PINNED.values())}."
        ),
    ] = ()
    namespaces: Annotated[
        tuple[Namespace, ...], doc("Manage only these namespaces, with rights in no other. Default: all.")
    ] = ()
    replicas: Annotated[int, doc("The operator's pods. One leads.", ge=0, le=MAX_REPLICAS)] = 2
    log_format: Annotated[LogFormat, doc("The format of the operator's log: json or text.")] = "json"
    resources: Annotated[Resources, doc("CPU and memory of each of the operator's pods.")] = Resources(
        requests={"cpu": "50m", "memory": "128Mi"}
    )
    node_selector: Annotated[Labels, doc("The nodes that the operator may run on.")] = {}
    tolerations: Annotated[tuple[Json, ...], doc("The taints that it tolerates.")] = ()
    affinity: Annotated[Json, doc("Its pods' affinity. They spread over nodes and zones without one.")] = {}
    priority_class_name: Annotated[str, doc("Its pods' PriorityClass.", max_length=253)] = ""
    pod_annotations: Annotated[Labels, doc("Annotations on its pods.")] = {}
    network_policy: Annotated[NetworkPolicy, doc("Limits on incoming traffic.")] = NetworkPolicy()
    monitoring: Annotated[Monitoring, doc("Objects for Prometheus Operator and Grafana.")] = Monitoring()
