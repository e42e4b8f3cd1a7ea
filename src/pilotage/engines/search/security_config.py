"""Validates an OpenSearch cluster's `securityConfig`, and adds the login of Pilotage's own accounts to it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pilotage.api.schema import Json, Problem

INTERNAL = "basic_internal_auth_domain"
_SECRET = re.compile(r"(.*_)?(password|secret)|exchange_key|pemkey_content|signature_private_key")
_FROM_ENVIRONMENT = re.compile(r"\$\{env(base64|bc)?\.(\w+)\}")


def complete(given: Json, accounts: Sequence[str] = ()) -> Json:
    """Return `config.dynamic`: the user's, with the domain of the internal users before any other.

    A domain that challenges ends every request that lacks its kind of credentials. So the internal one does that
    only if no other could take a token or redirect a browser. The spec's `accounts` get no roles from a
    directory, where another person may have the same name.
    """
    domains = given.get("authc", {})
    challenge = all(
        domain.get("http_authenticator", {}).get("type") == "basic" for domain in domains.values()
    )
    internal = {
        "http_enabled": True,
        "order": -1 if domains else 0,
        "http_authenticator": {"type": "basic", "challenge": challenge},
        "authentication_backend": {"type": "intern"},
    }
    directories = {name: _skipping(domain, accounts) for name, domain in given.get("authz", {}).items()}
    return given | {"authc": domains | {INTERNAL: internal}, "authz": directories}


def _skipping(domain: Json, accounts: Sequence[str]) -> Json:
    backend = domain["authorization_backend"]
    config = backend.get("config", {})
    skipped = [*config.get("skip_users", ()), *accounts]
    return domain | {"authorization_backend": backend | {"config": config | {"skip_users": skipped}}}


def unusable_variable(given: Json, environment: Mapping[str, str]) -> str:
    """Return why a variable cannot be filled in, or "". The server pastes it into its JSON with no escapes."""
    for encoding, name in _FROM_ENVIRONMENT.findall(json.dumps(given)):
        if name not in environment:
            return f"securityConfig names the variable {name}, which the pod lacks"
        if not encoding and re.search(r'["\\\x00-\x1f]', environment[name]):
            return f"the variable {name} has a quote, a backslash or a line break, which securityConfig cannot take"
    return ""


def problems(path: tuple[str | int, ...], given: Json) -> Iterator[Problem]:
    """Yield the mistakes that the server would accept in silence, or that would put a secret in the spec."""
    if wrapper := next((key for key in ("config", "dynamic", "_meta") if key in given), ""):
        yield Problem((*path, wrapper), "give only what config.yml has under config.dynamic, such as authc")
    yield from _secrets(path, given)
    if wrong := [part for part in ("authc", "authz") if not isinstance(given.get(part, {}), dict)]:
        yield Problem((*path, wrong[0]), "expected a map of domains by name")
        return
    for name, domain in given.get("authz", {}).items():
        backend = domain.get("authorization_backend") if isinstance(domain, dict) else None
        config = backend.get("config", {}) if isinstance(backend, dict) else None
        if not isinstance(config, dict) or not isinstance(config.get("skip_users", []), list):
            message = "a domain is a map with an authorization_backend, in whose config skip_users is a list"
            yield Problem((*path, "authz", name), message)
    orders: dict[int, str] = {}
    for name, domain in given.get("authc", {}).items():
        where = (*path, "authc", name)
        if name == INTERNAL:
            yield Problem(where, "Pilotage owns this domain, and puts it first: leave it out")
        elif not isinstance(domain, dict) or not isinstance(domain.get("http_authenticator"), dict):
            yield Problem(where, "a domain is a map with an http_authenticator")
        elif type(order := domain.get("order", 0)) is not int or order < 0:
            yield Problem((*where, "order"), "give a whole number from 0")
        elif (other := orders.setdefault(order, name)) != name:
            yield Problem(
                (*where, "order"), f"{other} has this order too, and the server would drop one of them"
            )


def _secrets(path: tuple[str | int, ...], value: Any) -> Iterator[Problem]:
    for key, item in value.items() if isinstance(value, dict) else ():
        if _SECRET.fullmatch(key) and item and not _FROM_ENVIRONMENT.fullmatch(str(item)):
            advice = "write ${env.NAME} here, and set NAME from a Secret in podTemplate"
            yield Problem((*path, key), f"a secret does not belong in the spec: {advice}")
        yield from _secrets((*path, key), item)
