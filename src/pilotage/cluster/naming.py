"""The names, labels and owners of a cluster's objects."""

from msgspec import Struct

from pilotage.api import meta
from pilotage.api.schema import Json, Kind
from pilotage.cluster.view import Key

CLAIM_PREFIX = "data-"


class Naming(Struct, frozen=True):
    """The source of names, labels and metadata for the objects of one cluster."""

    key: Key
    kind: Kind
    uid: str  # The resource's.
    id: str  # The cluster ID, which outlives the resource.
    infix: str = ""

    @property
    def base(self) -> str:
        """The prefix of most names, such as `db-mysql`.

        It is also the whole name of the ServiceAccount, Role, RoleBinding, ConfigMap and disruption budget.
        """
        return f"{self.key.name}-{self.infix or self.key.engine}"

    @property
    def headless(self) -> str:
        """The headless Service's name.

        With node pools it has a suffix, as the client Service has the plain name.
        """
        return f"{self.base}-discovery" if self.infix else self.base

    @property
    def tls_secret(self) -> str:
        return f"{self.base}-tls"

    @property
    def identity_secret(self) -> str:
        return f"{self.base}-identity"

    @property
    def backup(self) -> str:
        """The name of the ConfigMap of backup jobs, and of the Role that reads the stores' credentials."""
        return f"{self.base}-backup"

    @property
    def selector(self) -> dict[str, str]:
        return {meta.ENGINE: self.key.engine, meta.CLUSTER: self.key.name, meta.CLUSTER_ID: self.id}

    @property
    def labels(self) -> dict[str, str]:
        return self._retained_labels | {"app.kubernetes.io/instance": self.key.name}

    @property
    def _retained_labels(self) -> dict[str, str]:
        return self.selector | {
            "app.kubernetes.io/name": self.key.engine,
            "app.kubernetes.io/managed-by": "pilotage",
        }

    def host(self, service: str) -> str:
        """Return the DNS name of one of the cluster's Services."""
        return f"{service}.{self.key.namespace}.svc"

    def owned(self, name: str, annotations: dict[str, str] | None = None) -> Json:
        """Return the metadata of an object that is garbage-collected with the resource."""
        owner = {
            "apiVersion": self.kind.api_version,
            "kind": self.kind.name,
            "name": self.key.name,
            "uid": self.uid,
        }
        owners = {"labels": self.labels, "ownerReferences": [owner | {"controller": True}]}
        return self.retained(name, annotations) | owners

    def retained(self, name: str, annotations: dict[str, str] | None = None) -> Json:
        """Return the metadata of an object that outlives the resource.

        It has no owner, and no instance label, by which Argo CD would prune it.
        """
        metadata = {"name": name, "namespace": self.key.namespace, "labels": self._retained_labels}
        return {**metadata, "annotations": annotations} if annotations else metadata
