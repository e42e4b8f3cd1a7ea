"""RBAC: what the operator may do, and what Kubernetes' own view and edit roles gain."""

from collections.abc import Iterator, Sequence

from pilotage.api import backup, federation, operation, pilot
from pilotage.api.schema import Json, Kind
from pilotage.install.objects import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, NAME, Installation, Object, metadata
from pilotage.kube import kinds

OPERATOR = f"{NAME}-operator"
READ = ("get", "list", "watch")
OWNED = (
    *(kinds.SERVICE_ACCOUNT, kinds.SERVICE, kinds.CONFIG_MAP, kinds.SECRET, kinds.CLAIM),
    *(kinds.ROLE, kinds.ROLE_BINDING, kinds.BUDGET, kinds.STATEFUL_SET, kinds.LEASE, pilot.KIND),
)


def objects(installation: Installation) -> Iterator[Object]:
    """Yield the operator's ServiceAccount, roles and bindings, and the roles that extend view and edit."""
    yield kinds.SERVICE_ACCOUNT, metadata(NAME, installation.namespace)
    hub = rules([federation.SITE], READ) + rules([federation.RESOURCE], (*READ, "patch"))
    everywhere = rules([kinds.NODE], READ) + (
        [] if installation.watched else _operator_rules(installation) + hub
    )
    yield from _role_and_binding(installation, OPERATOR, "", everywhere)
    for namespace in installation.watched:
        yield from _role_and_binding(installation, OPERATOR, namespace, _operator_rules(installation))
    yield from _role_and_binding(installation, f"{NAME}-election", installation.namespace, _election_rules())
    yield from _aggregated_roles(installation)


def _operator_rules(installation: Installation) -> list[Json]:
    """Return what the operator needs in each namespace that it manages."""
    clusters = [definition.kind for definition in installation.clusters]
    return [
        *rules(OWNED, (*READ, "create", "patch", "delete")),
        *rules([kinds.POD], (*READ, "patch", "delete")),
        *rules([kinds.EVENT], ["create"]),
        *rules(
            clusters, (*READ, "create", "patch", "delete")
        ),  # It creates and deletes only for restore tests.
        *rules(clusters, ["update"], "/finalizers"),
        *rules([operation.KIND, backup.STORE, backup.SCHEDULE], READ),
        *rules([backup.BACKUP], (*READ, "create", "patch", "delete")),
        *rules([definition.kind for definition in installation.definitions], ["patch"], "/status"),
    ]


def _election_rules() -> list[Json]:
    [own] = rules([kinds.LEASE], ["get", "patch"])
    # A creation has no name yet when it is authorized.
    return [own | {"resourceNames": [NAME]}, *rules([kinds.LEASE], ["create"])]


def _aggregated_roles(installation: Installation) -> Iterator[Object]:
    editable = [definition for definition in installation.definitions if definition.user_editable]
    edit = rules(
        [definition.kind for definition in editable],
        ("create", "update", "patch", "delete", "deletecollection"),
    )
    edit += rules(
        [definition.kind for definition in editable if definition.scalable],
        ("get", "update", "patch"),
        "/scale",
    )
    # A FederatedResource's template may be a Secret.
    view = rules(
        [
            definition.kind
            for definition in installation.definitions
            if definition not in federation.DEFINITIONS
        ],
        READ,
    )
    for role, granted in (("view", view), ("edit", edit)):
        label = {f"rbac.authorization.k8s.io/aggregate-to-{role}": "true"}
        yield CLUSTER_ROLE, metadata(f"{NAME}-{role}", labels=label) | {"rules": granted}


def _role_and_binding(
    installation: Installation, name: str, namespace: str, granted: list[Json]
) -> Iterator[Object]:
    """Yield a role and its binding to the operator, both cluster-wide if `namespace` is empty."""
    role, binding = (kinds.ROLE, kinds.ROLE_BINDING) if namespace else (CLUSTER_ROLE, CLUSTER_ROLE_BINDING)
    grant = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role.name, "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": installation.namespace}],
    }
    yield role, metadata(name, namespace) | {"rules": granted}
    yield binding, metadata(name, namespace) | grant


def rules(targets: Sequence[Kind], verbs: Sequence[str], subresource: str = "") -> list[Json]:
    """Return the rules that allow `verbs` on these kinds, one rule for each API group."""
    groups: dict[str, list[str]] = {}
    for kind in targets:
        groups.setdefault(kind.api_version.rpartition("/")[0], []).append(kind.plural + subresource)
    return [
        {"apiGroups": [group], "resources": plurals, "verbs": list(verbs)}
        for group, plurals in groups.items()
    ]
