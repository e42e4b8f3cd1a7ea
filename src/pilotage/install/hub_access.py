"""The account with which a federation's hub reaches a site, and the RBAC rules and policy that confine it.

Each Site has an account of its own. The objects lack the label of an installation, since an upgrade would
otherwise prune them.
"""

from collections.abc import Iterator, Sequence

from pilotage.api import operation
from pilotage.api.schema import Json, Kind
from pilotage.federation.credentials import LEGACY_ACCOUNT, Grant
from pilotage.install import rbac
from pilotage.install.objects import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, POLICY, POLICY_BINDING, Object
from pilotage.kube import kinds


def account(site: str) -> str:
    """Return the name of a Site's ServiceAccount, and of its ClusterRole, RoleBindings and policy."""
    return f"pilotage-hub-{site}"


def objects(grant: Grant, copied: Sequence[Kind]) -> Iterator[Object]:
    """Yield all but the bindings of the ClusterRole. `copied` are the kinds that the hub may write."""
    rules = [
        *rbac.rules(copied, (*rbac.READ, "create", "patch", "delete")),
        *rbac.rules([operation.KIND], ["get", "create"]),
        *rbac.rules([kinds.POD], ["list"]),
    ]
    [tokens] = rbac.rules([kinds.SERVICE_ACCOUNT], ["create"], "/token")
    renewal = {"metadata": {"name": f"{grant.account}:token", "namespace": grant.namespace}}
    cluster_scoped = {"metadata": {"name": grant.account}}
    yield kinds.SERVICE_ACCOUNT, {"metadata": {"name": grant.account, "namespace": grant.namespace}}
    yield CLUSTER_ROLE, cluster_scoped | {"rules": rules}
    yield POLICY, cluster_scoped | {"spec": _token_policy(grant)}
    yield (
        POLICY_BINDING,
        cluster_scoped | {"spec": {"policyName": grant.account, "validationActions": ["Deny"]}},
    )
    yield kinds.ROLE, renewal | {"rules": [tokens | {"resourceNames": [grant.account]}]}
    yield kinds.ROLE_BINDING, renewal | _binds(grant, kinds.ROLE, renewal["metadata"]["name"])


def binding(grant: Grant, namespace: str) -> Json:
    """Return the RoleBinding that admits the hub to one namespace."""
    metadata = {"name": grant.account, "namespace": namespace}
    return {"metadata": metadata} | _binds(grant, CLUSTER_ROLE, grant.account)


def legacy_objects(namespace: str) -> Iterator[tuple[Kind, str, str]]:
    """Yield the kind, namespace and name of each object of the account that has rights in every namespace."""
    yield CLUSTER_ROLE_BINDING, "", LEGACY_ACCOUNT
    yield CLUSTER_ROLE, "", LEGACY_ACCOUNT
    yield kinds.SECRET, namespace, LEGACY_ACCOUNT
    yield kinds.SERVICE_ACCOUNT, namespace, LEGACY_ACCOUNT


def _binds(grant: Grant, kind: Kind, name: str) -> Json:
    return {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": kind.name, "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": grant.account, "namespace": grant.namespace}],
    }


def _token_policy(grant: Grant) -> Json:
    """Return the policy that limits the life of the tokens that the account gets for itself, as RBAC cannot."""
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["serviceaccounts/token"],
        "resourceNames": [grant.account],
    }
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [rule]},
        "matchConditions": [{"name": "hub", "expression": f"request.userInfo.username == '{grant.user}'"}],
        "validations": [
            {
                "expression": f"object.spec.expirationSeconds <= {grant.seconds}",
                "message": f"a hub's token may last at most {grant.seconds} seconds",
            }
        ],
    }
