"""Checks of the fields that every cluster has, for the mistakes that the CRD's schema cannot catch.

Each function yields the problems of one field. `path` is where that field is in the resource.
"""

import difflib
import ipaddress
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from msgspec import inspect

from pilotage.api import units
from pilotage.api.cluster import (
    LIFETIME_RULE,
    NAME,
    NAME_RULE,
    PodTemplate,
    Resources,
    Service,
    Storage,
    Tls,
    User,
)
from pilotage.api.maintenance import DURATION_RULE, Maintenance
from pilotage.api.schema import Problem

Path = tuple[str | int, ...]

_DNS_NAME = (
    r"(\*\.)?([A-Za-z0-9]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?\.)*[A-Za-z0-9]([-A-Za-z0-9]{0,61}[A-Za-z0-9])?"
)
_LABEL_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_LABEL_WORD}"
_OWNED_LABELS = (
    "pilotage.dev/",
    "app.kubernetes.io/name",
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
)
_OWNED_POD_FIELDS = (
    "serviceAccountName",
    "serviceAccount",
    "automountServiceAccountToken",
    "hostname",
    "subdomain",
    "restartPolicy",
)
_OWNED_VOLUMES = ("pilot", "private")  # A user may still change their emptyDir, or remove it by null.
_OWNED_CONTAINER_FIELDS = {  # Each with the hint that ends its message.
    "command": "",
    "args": "",
    "image": ": use spec.image",
    "resources": ": use spec.resources",
}


def name(value: str) -> Iterator[Problem]:
    if not re.fullmatch(NAME, value):
        yield Problem(("metadata", "name"), f"it {NAME_RULE}")


def users(base: str, listed: Sequence[User], reserved: Callable[[str], bool]) -> Iterator[Problem]:
    """Check that each user has a name that is neither reserved nor repeated, and a Secret of its own."""
    taken = {f"{base}-admin", f"{base}-tls", f"{base}-identity"}
    taken |= {user.password_secret.name for user in listed if user.password_secret}
    seen = set()
    for index, user in enumerate(listed):
        path, secret = ("spec", "users", index, "name"), user.secret(base)
        if reserved(user.name):
            yield Problem(path, f"{user.name!r} is reserved")
        elif user.name in seen:
            yield Problem(path, f"{user.name!r} is listed twice")
        elif secret.endswith("-"):
            yield Problem(path, f"no Secret can be named after {user.name!r}: give a secretName")
        elif secret in taken:
            yield Problem(
                path, f"the Secret {secret} of {user.name!r} has another use: give another secretName"
            )
        seen.add(user.name)
        taken.add(secret)


def repeats(path: Path, listed: Sequence[Any]) -> Iterator[Problem]:
    """Check that no two entries of a list have the same name."""
    names = [entry.name for entry in listed]
    for index, name in enumerate(names):
        if name in names[:index]:
            yield Problem((*path, index, "name"), f"{name!r} is listed twice")


def cron(path: Path, line: str) -> Iterator[Problem]:
    """Check that a cron line has five fields, and ever fires."""
    try:
        if len(line.split()) != 5:
            raise CronSimError("give minute, hour, day of month, month and day of week, in five fields")
        next(CronSim(line, datetime(2000, 1, 1)))
    except (CronSimError, StopIteration) as error:
        yield Problem(path, f"{line!r} is not a cron line: {str(error).lower() or 'it names no day'}")


def time_zone(path: Path, zone: str) -> Iterator[Problem]:
    """Check that a time zone is in the IANA database."""
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        yield Problem(path, f"{zone!r} is not a zone such as UTC or Europe/Oslo")


def maintenance(value: Maintenance | None) -> Iterator[Problem]:
    """Check a maintenance window's cron line, duration and time zone."""
    if not value:
        return
    path = ("spec", "maintenance")
    yield from cron((*path, "schedule"), value.schedule)
    if not timedelta(minutes=1) <= units.period(value.duration) <= timedelta(hours=168):
        yield Problem((*path, "duration"), f"it {DURATION_RULE}")
    yield from time_zone((*path, "timeZone"), value.time_zone)


def memory(path: Path, value: Resources, least: str) -> Iterator[Problem]:
    """Check that the memory limit is at least `least`. A malformed one is left for `resources` to report."""
    limit = str(value.limits.get("memory", least))
    if re.fullmatch(units.QUANTITY, limit) and units.quantity(limit) < units.quantity(least):
        yield Problem(
            (*path, "resources", "limits", "memory"), f"{limit} is too small: give at least {least}"
        )


def storage(path: Path, value: Storage) -> Iterator[Problem]:
    """Check that a volume is large enough for any engine, and no larger than its ceiling."""
    if units.quantity(value.size) < 2**20 * 512:
        yield Problem((*path, "size"), f"{value.size} is too small: give at least 512Mi")
    if value.max_size and units.quantity(value.max_size) < units.quantity(value.size):
        yield Problem((*path, "maxSize"), f"{value.max_size} is less than size: give at least {value.size}")


def resources(path: Path, value: Resources) -> Iterator[Problem]:
    """Check the names and amounts of resources, and that no request exceeds its limit."""
    amounts = {}
    for section, given in (("limits", value.limits), ("requests", value.requests)):
        for name, amount in given.items():
            if (
                name not in ("cpu", "memory", "ephemeral-storage")
                and "/" not in name
                and not name.startswith("hugepages-")
            ):
                yield Problem(
                    (*path, section, name), "unknown resource; cpu, memory and ephemeral-storage are known"
                )
            try:
                amounts[section, name] = units.quantity(amount)
            except ValueError as error:
                yield Problem((*path, section, name), str(error))
    for name in value.requests:
        if amounts.get(("requests", name), 0) > amounts.get(("limits", name), float("inf")):
            yield Problem((*path, "requests", name), "it is more than the limit")


def tls(value: Tls) -> Iterator[Problem]:
    """Check the certificate's lifetime and extra names."""
    if not timedelta(minutes=2) <= units.period(value.duration) <= timedelta(hours=87600):
        yield Problem(("spec", "tls", "duration"), f"it {LIFETIME_RULE}")
    for index, name in enumerate(value.extra_names):
        try:
            ipaddress.ip_address(name)
        except ValueError:
            if not re.fullmatch(_DNS_NAME, name):
                yield Problem(
                    ("spec", "tls", "extraNames", index), f"{name!r} is neither a DNS name nor an IP address"
                )


def service(name: str, value: Service) -> Iterator[Problem]:
    """Check the options of the Service `spec.services.NAME`: labels, and fields that its type or policy rules out."""
    path = ("spec", "services", name)
    for label, text in value.labels.items():
        if label.startswith(_OWNED_LABELS):
            yield Problem((*path, "labels", label), "Pilotage owns this label")
        elif not re.fullmatch(_LABEL_KEY, label) or not re.fullmatch(f"({_LABEL_WORD})?", text):
            yield Problem((*path, "labels", label), "its key or its value is not valid in a label")
    for field, given in (
        ("loadBalancerSourceRanges", value.load_balancer_source_ranges),
        ("loadBalancerClass", value.load_balancer_class),
    ):
        if given and value.type != "LoadBalancer":
            yield Problem((*path, field), "it needs the type LoadBalancer")
    if value.external_traffic_policy and value.type == "ClusterIP":
        yield Problem((*path, "externalTrafficPolicy"), "it needs the type NodePort or LoadBalancer")
    for index, network in enumerate(value.load_balancer_source_ranges):
        if not _is_cidr(network):
            message = f"{network!r} is not a network such as 192.0.2.0/24"
            yield Problem((*path, "loadBalancerSourceRanges", index), message)
    if len(set(value.ip_families)) < len(value.ip_families):
        yield Problem((*path, "ipFamilies"), "a family is listed twice")
    elif len(value.ip_families) == 2 and not value.dual_stack:
        yield Problem(
            (*path, "ipFamilies"), "two need the ipFamilyPolicy PreferDualStack or RequireDualStack"
        )


def _is_cidr(text: str) -> bool:
    try:
        ipaddress.ip_network(text)
    except ValueError:
        return False
    return text.partition("/")[2].isdecimal()


def pod_template(path: Path, value: PodTemplate, container: str, data: str = "") -> Iterator[Problem]:
    """Check that a podTemplate fits a PodSpec, and leaves alone what Pilotage owns.

    `container` is the name of the server's container, and `data` is where the member's volume is mounted.
    """
    for label in value.metadata.labels:
        if label.startswith(_OWNED_LABELS):
            yield Problem((*path, "metadata", "labels", label), "Pilotage owns this label")
    if not value.spec:
        return
    from lightkube.models.core_v1 import PodSpec  # Large, and seldom needed.

    path = (*path, "spec")
    if mistakes := list(_type_problems(path, value.spec, inspect.type_info(PodSpec))):
        yield from mistakes
        return
    for field in _OWNED_POD_FIELDS:
        if field in value.spec:
            yield Problem((*path, field), "Pilotage owns this field")
    for field in ("containers", "initContainers", "volumes"):
        if field not in value.spec:
            continue
        entries = value.spec[field]
        if entries is None or not all(entry and entry.get("name") for entry in entries):
            yield Problem((*path, field), "give a list in which each entry has a name")
            return
    for index, entry in enumerate(value.spec.get("volumes", ())):
        sources = {field for field, given in entry.items() if given is not None} - {"name", "emptyDir"}
        if entry["name"] in _OWNED_VOLUMES and sources and entry.get("emptyDir", {}) is not None:
            yield Problem(
                (*path, "volumes", index, "name"), "the pilot has a volume of this name: choose another"
            )
    for index, entry in enumerate(value.spec.get("containers", ())):
        if entry["name"] == container:
            for field in _OWNED_CONTAINER_FIELDS.keys() & entry.keys():
                yield Problem(
                    (*path, "containers", index, field),
                    f"Pilotage owns this field{_OWNED_CONTAINER_FIELDS[field]}",
                )
            if any(mount and mount.get("mountPath") == data for mount in entry.get("volumeMounts") or ()):
                yield Problem(
                    (*path, "containers", index, "volumeMounts"), f"the member's volume is at {data}"
                )
        elif not entry.get("image"):
            yield Problem(
                (*path, "containers", index),
                f"a sidecar needs an image; the server's container is {container!r}",
            )


def _type_problems(path: Path, value: Any, expected: inspect.Type) -> Iterator[Problem]:
    """Yield unknown fields and wrong types. Missing fields are fine, since the template is merged over a pod."""
    options = expected.types if isinstance(expected, inspect.UnionType) else (expected,)
    shape = next(option for option in options if not isinstance(option, inspect.NoneType))
    if value is None:
        return
    if isinstance(shape, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in shape.fields}
        for name, item in value.items():
            if name in fields:
                yield from _type_problems((*path, name), item, fields[name])
            else:
                guess = "".join(
                    f"; did you mean {close}?" for close in difflib.get_close_matches(name, fields, 1)
                )
                yield Problem((*path, name), f"unknown field{guess}")
    elif isinstance(shape, inspect.ListType) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _type_problems((*path, index), item, shape.item_type)
    elif type(shape) in _JSON_TYPES and len(options) <= 2:  # One type, or that and None.
        accepted, description = _JSON_TYPES[type(shape)]
        if type(value) not in accepted:
            yield Problem(path, f"expected {description}")


_JSON_TYPES: dict[type, tuple[tuple[type, ...], str]] = {
    inspect.StructType: ((dict,), "a map"),
    inspect.DictType: ((dict,), "a map"),
    inspect.ListType: ((list,), "a list"),
    inspect.BoolType: ((bool,), "true or false"),
    inspect.IntType: ((int,), "a whole number"),
    inspect.StrType: ((str, int, float), "a string"),  # Quantities and ports are typed as strings too.
}
