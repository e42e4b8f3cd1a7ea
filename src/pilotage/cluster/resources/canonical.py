"""The canonical form of a pod's spec, in which two specs are equal only if Kubernetes makes the same pod of them.

Whatever the tables here do not name stays as it is written, so a doubt costs a restart and never loses a change.
"""

import re
from typing import Any

from pilotage.api import units

# These match a field's path, such as `containers.resources.limits.cpu`. A path has no list indices.
_CONTAINER = r"(containers|initContainers)"
_QUANTITY = re.compile(
    rf"({_CONTAINER}\.|volumes\.ephemeral\.volumeClaimTemplate\.spec\.)?resources\.(limits|requests)\..+"
    r"|volumes\.emptyDir\.sizeLimit|overhead\..+"
)
# Not every empty map is as good as none: `emptyDir: {}` is a volume, and `labelSelector: {}` selects everything.
_OPTIONAL_MAP = re.compile(
    rf"({_CONTAINER}\.)?(resources(\.limits|\.requests)?|securityContext(\.capabilities)?|lifecycle)"
    r"|nodeSelector|overhead|affinity(\.\w+)?|.+\.matchLabels"
)
_DEFAULTS = {
    "dnsPolicy": "ClusterFirst",
    "schedulerName": "default-scheduler",
    "hostNetwork": False,
    "hostPID": False,
    "hostIPC": False,
    "priorityClassName": "",
    "volumes.emptyDir.medium": "",
} | {
    f"{containers}.{path}": default
    for containers in ("containers", "initContainers")
    for path, default in (
        ("env.value", ""),
        ("ports.protocol", "TCP"),
        ("volumeMounts.readOnly", False),
        ("terminationMessagePath", "/dev/termination-log"),
        ("terminationMessagePolicy", "File"),
    )
}


def pod_spec(value: Any, path: str = "") -> Any:
    """Return a pod's spec, or its part at `path`, with plain numbers for quantities and without defaults."""
    if isinstance(value, list):
        return [pod_spec(item, path) for item in value]
    if not isinstance(value, dict):
        is_quantity = _QUANTITY.fullmatch(path) and re.fullmatch(units.QUANTITY, str(value))
        return f"{units.quantity(value).normalize():f}" if is_quantity else value
    fields = {}
    for key, item in value.items():
        where = f"{path}.{key}" if path else key
        if not _is_default(where, canonical := pod_spec(item, where)):
            fields[key] = canonical
    if path in ("containers.resources", "initContainers.resources"):
        limits, requests = fields.get("limits"), fields.get("requests", {})
        if isinstance(limits, dict) and isinstance(requests, dict):
            fields["requests"] = limits | requests  # A missing request is the limit.
    return fields


def _is_default(path: str, value: Any) -> bool:
    """Whether a field with this value is the same as no field."""
    if value is None or value == {}:
        return bool(_OPTIONAL_MAP.fullmatch(path))
    return bool(value == [] or (path in _DEFAULTS and value == _DEFAULTS[path]))
