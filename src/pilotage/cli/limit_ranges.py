"""Fitting the command line's temporary pods to the LimitRanges of their namespace."""

import math
from collections.abc import Sequence
from decimal import Decimal

from pilotage.api import units
from pilotage.api.schema import Json, Kind
from pilotage.cli import clusters
from pilotage.kube.client import Kube

LIMIT_RANGE = Kind("v1", "LimitRange", "limitranges")


async def fitted(kube: Kube, namespace: str, spec: Json) -> Json:
    """Return the spec of a pod of one container, with its requests and limits moved into the allowed range.

    If the user may not list LimitRanges, it stays as it is.
    """
    ranges = await clusters.list_if_allowed(kube, LIMIT_RANGE, namespace)
    rules = [
        rule for body in ranges for rule in body["spec"]["limits"] if rule["type"] in ("Container", "Pod")
    ]
    if not rules:
        return spec
    [container] = spec["containers"]
    wanted = container["resources"]
    resources: Json = {"requests": {}, "limits": {}}
    for name in wanted["limits"]:
        amounts = _fit(name, wanted["requests"][name], wanted["limits"][name], rules)
        resources["requests"][name], resources["limits"][name] = amounts
    return spec | {"containers": [container | {"resources": resources}]}


def _fit(name: str, request: str, limit: str, rules: Sequence[Json]) -> tuple[str, str]:
    """Return the request and the limit of one resource that are nearest to these, and keep all the rules."""

    def bounds(field: str) -> list[Decimal]:
        return [units.quantity(rule[field][name]) for rule in rules if name in rule.get(field, {})]

    least = max(bounds("min"), default=Decimal(0))
    most = min([max(units.quantity(limit), least), *bounds("max")])
    for_ratios = (most / ratio for ratio in bounds("maxLimitRequestRatio"))
    reserved = min(max(units.quantity(request), least, *for_ratios), most)
    return _text(name, reserved), _text(name, most)


def _text(name: str, amount: Decimal) -> str:
    """Return an amount as a quantity, rounded up to a millicore or a byte."""
    return f"{math.ceil(amount * 1000)}m" if name == "cpu" else str(math.ceil(amount))
