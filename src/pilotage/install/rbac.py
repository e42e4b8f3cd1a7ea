"""What the operator may do, and what Kubernetes' own view and edit roles gain."""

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


def objects(plan: Installation) -> Iterator[Object]:
    yield kinds.SERVICE_ACCOUNT, metadata(NAME, plan.namespace)
    hub = rules([federation.SITE], READ) + rules([federation.RESOURCE], (*READ, "patch"))
    everywhere = rules([kinds.NODE], READ) + ([] if plan.watched else _work(plan) + hub)
    yield from _granted(plan, OPERATOR, "", everywhere)
    for namespace in plan.watched:
        yield from _granted(plan, OPERATOR, namespace, _work(plan))
    yield from _granted(plan, f"{NAME}-election", plan.namespace, _election())
    yield from _aggregated(plan)


def _work(plan: Installation) -> list[Json]:
    clusters = [each.kind for each in plan.clusters]
    return [
        *rules(OWNED, (*READ, "create", "patch", "delete")),
        *rules([kinds.POD], (*READ, "patch", "delete")),
        *rules([kinds.EVENT], ["create"]),
        *rules(clusters, (*READ, "patch")),
        *rules(clusters, ["update"], "/finalizers"),
        *rules([operation.KIND, backup.STORE, backup.SCHEDULE], READ),
        *rules([backup.BACKUP], (*READ, "create", "patch", "delete")),
        *rules([each.kind for each in plan.definitions], ["patch"], "/status"),
    ]


def _election() -> list[Json]:
    [own] = rules([kinds.LEASE], ["get", "patch"])
    # A creation has no name yet when it is authorized.
    return [own | {"resourceNames": [NAME]}, *rules([kinds.LEASE], ["create"])]


def _aggregated(plan: Installation) -> Iterator[Object]:
    editable = [each for each in plan.definitions if each.user_editable]
    edit = rules(
        [each.kind for each in editable], ("create", "update", "patch", "delete", "deletecollection")
    )
    edit += rules([each.kind for each in editable if each.scalable], ("get", "update", "patch"), "/scale")
    # A FederatedResource's template may be a Secret.
    view = rules([each.kind for each in plan.definitions if each not in federation.DEFINITIONS], READ)
    for role, granted in (("view", view), ("edit", edit)):
        label = {f"rbac.authorization.k8s.io/aggregate-to-{role}": "true"}
        yield CLUSTER_ROLE, metadata(f"{NAME}-{role}", labels=label) | {"rules": granted}


def _granted(plan: Installation, name: str, namespace: str, granted: list[Json]) -> Iterator[Object]:
    role, binding = (kinds.ROLE, kinds.ROLE_BINDING) if namespace else (CLUSTER_ROLE, CLUSTER_ROLE_BINDING)
    grant = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role.name, "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": plan.namespace}],
    }
    yield role, metadata(name, namespace) | {"rules": granted}
    yield binding, metadata(name, namespace) | grant


def rules(targets: Sequence[Kind], verbs: Sequence[str], subresource: str = "") -> list[Json]:
    groups: dict[str, list[str]] = {}
    for kind in targets:
        groups.setdefault(kind.api_version.rpartition("/")[0], []).append(kind.plural + subresource)
    return [{"apiGroups": [group], "resources": each, "verbs": list(verbs)} for group, each in groups.items()]
