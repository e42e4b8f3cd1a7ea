"""Single sign-on: the role mappings, and OpenSearch's `securityConfig`. The elected master's pilot keeps them.

Both flavours store these in their security index. Pilotage knows its own by their names or descriptions, and
leaves all others alone.
"""

import contextlib
import hashlib
import os
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator

import msgspec

from pilotage.api.schema import Json
from pilotage.api.search import RoleMapping
from pilotage.engines.search import security_config
from pilotage.engines.search.orders import Orders, Setup
from pilotage.engines.search.pilot import file_realm, security_plugin
from pilotage.engines.search.pilot.accounts import REPEAT_AFTER
from pilotage.engines.search.pilot.http import Api, Error
from pilotage.engines.search.pilot.security import MAPPING_PREFIX
from pilotage.engines.search.pilot.security_plugin import API

OURS = "From Pilotage"
_REALM = "xpack.security.authc.realms."
_FREE_REALMS = ("file", "native")


class SignOn(ABC):
    """Applies the orders for single sign-on. A subclass has one flavour's requests."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._applied: object = None
        self._applied_at = 0.0
        self._refusals: list[str] = []  # Of the last round.
        self._in_use = False  # Something has been ordered, and may still be in the server.
        self.refusal = ""

    def settled(self, orders: Orders, elected: bool) -> bool:
        """Return whether these orders have been tried, or are not this pilot's to apply."""
        wanted = orders.role_mappings, orders.security_config
        return not elected or self._applied == wanted or not (any(wanted) or self._in_use)

    async def sync(self, orders: Orders, setup: Setup, elected: bool) -> None:
        """Apply the orders if they have changed, and again now and then, unless they ask for nothing."""
        if not elected:
            self._applied, self.refusal = None, ""
            return
        wanted = orders.role_mappings, orders.security_config
        due = (any(wanted) or self._refusals) and time.monotonic() > self._applied_at + REPEAT_AFTER
        if wanted == self._applied and not due:
            return
        self._in_use = self._in_use or any(wanted)
        self._refusals = []
        with self._step("single sign-on cannot be set up"):
            await self._apply(orders, setup)
        self.refusal = self._refusals[0] if self._refusals and self._in_use else ""
        self._in_use = any(wanted) or bool(self.refusal)
        self._applied, self._applied_at = wanted, time.monotonic()

    @abstractmethod
    async def _apply(self, orders: Orders, setup: Setup) -> None:
        """Make the changes, and add to `_refusals` whatever will not work as the user expects."""

    @contextlib.contextmanager
    def _step(self, what: str) -> Iterator[None]:
        """Note a failure and go on, so that no mistake in the spec keeps another's access from being taken away."""
        try:
            yield
        except Error as error:
            self._refusals.append(f"{what}: {error}")

    def _note_missing(self, mapping: RoleMapping, role: str) -> None:
        self._refusals.append(f"the role mapping {mapping.name} gives the role {role}, which does not exist")


class Elasticsearch(SignOn):
    """Each mapping is one of the server's own, with a role of the same name for its grants."""

    async def _apply(self, orders: Orders, setup: Setup) -> None:
        wanted = {MAPPING_PREFIX + mapping.name: mapping for mapping in orders.role_mappings}
        found = await self._api.call("GET", "/_security/role_mapping", tolerate=404)
        for name in sorted(found.keys() - wanted.keys()):
            if name.startswith(MAPPING_PREFIX):
                await self._api.call("DELETE", f"/_security/role/{name}", tolerate=404)
                await self._api.call("DELETE", f"/_security/role_mapping/{name}")
        for name, mapping in wanted.items():
            with self._step(f"the role mapping {mapping.name} is refused"):
                await self._ensure(name, mapping, found.get(name, {}))
        if wanted:
            await self._check_licence(setup)

    async def _ensure(self, name: str, mapping: RoleMapping, found: Json) -> None:
        fields = {"groups": mapping.groups, "username": mapping.users}
        rules = [{"field": {field: value}} for field, values in fields.items() for value in values]
        body = {"enabled": True, "roles": [name, *mapping.roles], "rules": {"any": rules}}
        if not _holds(found, body):
            await self._api.call("PUT", f"/_security/role_mapping/{name}", body)
        roles = await self._api.call(
            "GET", f"/_security/role/{','.join((name, *mapping.roles))}", tolerate=404
        )
        role = file_realm.role_for(mapping.grants)
        if _allowed(roles.get(name, {})) != _allowed(role):
            await self._api.call("PUT", f"/_security/role/{name}", role)
        for missing in sorted({*mapping.roles} - roles.keys()):
            self._note_missing(mapping, missing)

    async def _check_licence(self, setup: Setup) -> None:
        """Note it if the server skips the realms, which it says only in its log."""
        types = {
            key.removeprefix(_REALM).partition(".")[0] for key in setup.settings if key.startswith(_REALM)
        }
        if paid := sorted(types - {*_FREE_REALMS}):
            licence = (await self._api.call("GET", "/_license"))["license"]
            if licence["type"] == "basic" or licence["status"] != "active":
                state = f"{licence['type']} and {licence['status']}"
                self._refusals.append(f"the {paid[0]} realm is off, as the licence is {state}")


def _holds(found: Json, wanted: Json) -> bool:
    return all(found.get(key) == value for key, value in wanted.items())


def _allowed(role: Json) -> object:
    return role.get("cluster"), [
        ({*entry["names"]}, {*entry["privileges"]}) for entry in role.get("indices", ())
    ]


class OpenSearch(SignOn):
    """The server has one mapping for each role, so those of the spec are regrouped by role."""

    async def _apply(self, orders: Orders, setup: Setup) -> None:
        roles, found = [await self._api.call("GET", f"{API}/{kind}") for kind in ("roles", "rolesmapping")]
        by_role = self._regroup(orders, roles, found)
        for role in sorted(found.keys() - by_role.keys()):
            if found[role].get("description") == OURS:
                await self._api.call("DELETE", f"{API}/rolesmapping/{role}")
        for role in sorted(roles.keys() - by_role.keys()):
            if role.startswith(MAPPING_PREFIX):
                await self._api.call("DELETE", f"{API}/roles/{role}")
        for mapping in orders.role_mappings:
            with self._step(f"the role mapping {mapping.name} is refused"):
                await security_plugin.ensure_role(
                    self._api, MAPPING_PREFIX + mapping.name, mapping.grants, roles
                )
        for role, mappings in by_role.items():
            groups = sorted({group for mapping in mappings for group in mapping.groups})
            users = sorted({user for mapping in mappings for user in mapping.users})
            body = {"description": OURS, "backend_roles": groups, "users": users}
            if not _holds(found.get(role, {}), body):
                with self._step(f"the mapping of the role {role} is refused"):
                    await self._api.call("PUT", f"{API}/rolesmapping/{role}", body)
        if why := security_config.unusable_variable(orders.security_config, os.environ):
            self._refusals.append(why)
        else:
            with self._step("securityConfig is refused"):
                await self._configure(orders)

    def _regroup(self, orders: Orders, roles: Json, found: Json) -> dict[str, list[RoleMapping]]:
        by_role: dict[str, list[RoleMapping]] = defaultdict(list)
        for mapping in orders.role_mappings:
            by_role[MAPPING_PREFIX + mapping.name].append(mapping)
            for role in mapping.roles:
                if role not in roles:
                    self._note_missing(mapping, role)
                elif role in found and found[role].get("description") != OURS:
                    self._refusals.append(
                        f"the role {role} has a mapping that was made through the API: delete it there"
                    )
                else:
                    by_role[role].append(mapping)
        return by_role

    async def _configure(self, orders: Orders) -> None:
        """Write the configuration, with a digest of it, since the server gives it back with defaults and secrets.

        With none ordered, one that Pilotage did not write stays.
        """
        found = (await self._api.call("GET", f"{API}/securityconfig"))["config"]["dynamic"]
        noted = found.get("authc", {}).get(security_config.INTERNAL, {}).get("description") or ""
        wanted = security_config.complete(
            orders.security_config, [account.name for account in orders.accounts]
        )
        if orders.security_config:
            digest = hashlib.sha256(msgspec.json.encode(wanted, order="sorted")).hexdigest()[:16]
            mark = wanted["authc"][security_config.INTERNAL]["description"] = f"{OURS}: {digest}"
            same = all(found.get(part, {}).keys() == wanted[part].keys() for part in ("authc", "authz"))
            current = noted == mark and same
        else:
            current = not noted.startswith(OURS)
        if not current:
            await self._api.call("PUT", f"{API}/securityconfig/config", {"dynamic": wanted})
