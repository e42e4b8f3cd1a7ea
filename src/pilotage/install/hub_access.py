"""The account and RBAC rules with which a federation's hub reaches a site."""

from collections.abc import Iterator, Sequence

from pilotage.api import operation
from pilotage.api.schema import Kind
from pilotage.install import rbac
from pilotage.install.objects import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, Object
from pilotage.kube import kinds

NAME = "pilotage-hub"


def objects(namespace: str, copied: Sequence[Kind]) -> Iterator[Object]:
    """Yield the hub's ServiceAccount, role, binding and token. `copied` are the kinds that the hub may write.

    They lack the label of an installation, since an upgrade would otherwise prune them.
    """
    namespaced = {"name": NAME, "namespace": namespace}
    cluster_scoped = {"metadata": {"name": NAME}}
    rules = [
        *rbac.rules(copied, (*rbac.READ, "create", "patch", "delete")),
        *rbac.rules([operation.KIND], ["get", "create"]),
        *rbac.rules([kinds.POD], ["list"]),
    ]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": CLUSTER_ROLE.name, "name": NAME}
    token = namespaced | {"annotations": {"kubernetes.io/service-account.name": NAME}}
    yield kinds.SERVICE_ACCOUNT, {"metadata": namespaced}
    yield CLUSTER_ROLE, cluster_scoped | {"rules": rules}
    yield (
        CLUSTER_ROLE_BINDING,
        cluster_scoped | {"roleRef": role, "subjects": [{"kind": "ServiceAccount"} | namespaced]},
    )
    yield kinds.SECRET, {"metadata": token, "type": "kubernetes.io/service-account-token"}
