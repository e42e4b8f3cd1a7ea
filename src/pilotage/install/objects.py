"""The settings of an installation, the kinds that only installing touches, and helpers to build objects."""

from dataclasses import dataclass, field

from pilotage.api import backup, federation, operation, pilot
from pilotage.api.schema import Definition, Json, Kind
from pilotage.install.values import Values
from pilotage.kube import kinds

NAME = "pilotage"
NAMESPACE = "pilotage-system"
# Marks what `install` made, which is all that it or `uninstall` may delete.
LABEL = "pilotage.dev/install"

_RBAC = "rbac.authorization.k8s.io/v1"
_ADMISSION = "admissionregistration.k8s.io/v1"
CLUSTER_ROLE = Kind(_RBAC, "ClusterRole", "clusterroles", namespaced=False)
CLUSTER_ROLE_BINDING = Kind(_RBAC, "ClusterRoleBinding", "clusterrolebindings", namespaced=False)
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", False)
DEPLOYMENT = kinds.DEPLOYMENT
NAMESPACE_KIND = Kind("v1", "Namespace", "namespaces", namespaced=False)
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
POD_MONITOR = Kind("monitoring.coreos.com/v1", "PodMonitor", "podmonitors")
PROMETHEUS_RULE = Kind("monitoring.coreos.com/v1", "PrometheusRule", "prometheusrules")
POLICY = Kind(_ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)
POLICY_BINDING = Kind(
    _ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", False
)

Object = tuple[Kind, Json]


@dataclass(frozen=True, kw_only=True)
class Installation:
    """Everything that determines the objects of one installation. `clusters` has each engine's kinds."""

    clusters: tuple[Definition, ...]
    image: str
    namespace: str = NAMESPACE
    watched: tuple[str, ...] = ()  # Empty means every namespace.
    pull_secret: str = ""  # Or several, with commas between.
    values: Values = field(default_factory=Values)  # Every other setting. The fields above win.

    @property
    def definitions(self) -> tuple[Definition, ...]:
        """The definition of every custom resource, clusters first."""
        return (
            *self.clusters,
            operation.DEFINITION,
            *backup.DEFINITIONS,
            *federation.DEFINITIONS,
            pilot.DEFINITION,
        )


def identity(kind: Kind, body: Json) -> tuple[Kind, str, str]:
    """Return an object's kind, namespace and name, in the order that the Kubernetes client takes them."""
    return kind, body["metadata"].get("namespace", ""), body["metadata"]["name"]


def typed(kind: Kind, body: Json) -> Json:
    """Return `body` with its apiVersion and kind."""
    return {"apiVersion": kind.api_version, "kind": kind.name} | body


def without_empty(fields: Json) -> Json:
    """Return the fields whose values are not empty."""
    return {name: value for name, value in fields.items() if value}


def metadata(name: str, namespace: str = "", labels: dict[str, str] | None = None) -> Json:
    """Return an object that has only its metadata, labelled as made by `pilotage install`."""
    place = {"namespace": namespace} if namespace else {}
    return {"metadata": {"name": name, **place, "labels": {LABEL: NAME} | (labels or {})}}
