"""What a hub may do on a site."""

from collections.abc import Iterator, Sequence

from pilotage.api import operation
from pilotage.api.schema import Kind
from pilotage.install import rbac
from pilotage.install.objects import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, Object
from pilotage.kube import kinds

NAME = "pilotage-hub"


def objects(namespace: str, copied: Sequence[Kind]) -> Iterator[Object]:
    """Without the label of an installation, whose upgrade would delete them."""
    here, everywhere = {"name": NAME, "namespace": namespace}, {"metadata": {"name": NAME}}
    rules = [
        *rbac.rules(copied, (*rbac.READ, "create", "patch", "delete")),
        *rbac.rules([operation.KIND], ["get", "create"]),
        *rbac.rules([kinds.POD], ["list"]),
    ]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": CLUSTER_ROLE.name, "name": NAME}
    token = here | {"annotations": {"kubernetes.io/service-account.name": NAME}}
    yield kinds.SERVICE_ACCOUNT, {"metadata": here}
    yield CLUSTER_ROLE, everywhere | {"rules": rules}
    yield (
        CLUSTER_ROLE_BINDING,
        everywhere | {"roleRef": role, "subjects": [{"kind": "ServiceAccount"} | here]},
    )
    yield kinds.SECRET, {"metadata": token, "type": "kubernetes.io/service-account-token"}
