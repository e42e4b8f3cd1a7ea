"""The admission policy that lets a MySQL pilot point the write Service at itself, and nothing more.

RBAC can grant a patch of one Service, but cannot say which fields.
"""

from pilotage.api import meta
from pilotage.api.schema import Json
from pilotage.install.objects import NAME, POLICY, POLICY_BINDING, Object, metadata

POLICY_NAME = f"{NAME}-write-service"
CALLER = "request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([])"
IS_PILOT = (
    "request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':' + "
    f"oldObject.metadata.?labels[?'{meta.CLUSTER}'].orValue('') + '-mysql'"
)
IS_MYSQL = f"oldObject.metadata.?labels[?'{meta.ENGINE}'].orValue('') == 'mysql'"


def objects() -> list[Object]:
    """Return the ValidatingAdmissionPolicy and its binding."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["services"]}
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {
            "resourceRules": [rule],
            "objectSelector": {"matchLabels": {meta.ENGINE: "mysql"}},
        },
        "matchConditions": [
            {"name": "mysql-service", "expression": IS_MYSQL},
            {"name": "own-pilot", "expression": IS_PILOT},
        ],
        "validations": _validations(),
    }
    binding = {"policyName": POLICY_NAME, "validationActions": ["Deny"]}
    return [
        (POLICY, metadata(POLICY_NAME) | {"spec": policy}),
        (POLICY_BINDING, metadata(POLICY_NAME) | {"spec": binding}),
    ]


def _validations() -> list[Json]:
    selects_own_pod = (
        f"{CALLER}.exists(pod, object.spec.?selector.orValue({{}}) == {{'{meta.POD_NAME}': pod}})"
    )
    unchanged = [
        _unchanged_except("spec", "selector"),
        _unchanged_except("metadata", "annotations", "managedFields", "resourceVersion", "generation"),
        _unchanged_except("metadata.?annotations.orValue({})", meta.EPOCH),
    ]
    return [
        {"expression": selects_own_pod, "message": "a pilot may only select its own pod"},
        {
            "expression": " && ".join(unchanged),
            "message": f"a pilot may only change the selector and the annotation {meta.EPOCH}",
        },
    ]


def _unchanged_except(path: str, *free: str) -> str:
    """Return a CEL test that the map at `path` is unchanged, apart from the `free` keys."""
    new, old, keys = f"dyn(object.{path})", f"dyn(oldObject.{path})", list(free)
    kept = f"{new}.all(key, key in {keys} || (key in {old} && {new}[key] == {old}[key]))"
    return f"{kept} && {old}.all(key, key in {keys} || key in {new})"
