"""OpenSearch's security. Accounts are in an index, which the elected master's pilot keeps.

The pilot logs in with the members' certificate, which works while that index is down.
"""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from pilotage.api.search import Grant
from pilotage.engines.search import names, security_config
from pilotage.engines.search.orders import Account
from pilotage.engines.search.pilot import files
from pilotage.engines.search.pilot.http import Api, Error
from pilotage.engines.search.pilot.security import ROLE_PREFIX
from pilotage.pilot import certificates

API = "/_plugins/_security/api"
MEMBER = "CN=Pilotage member"
MARK = "pilotage"  # The attribute of the users that are ours. It holds the revision of the user's Secret.
LOGIN_SECONDS = 2.0  # Longer than the server takes to check a password.
_PRIVILEGES = {
    "read": [
        "read",
        *(
            f"indices:admin/{action}"
            for action in ("mappings/get", "get", "aliases/get", "shards/search_shards")
        ),
    ],
    "write": ["write", "create_index", "indices:admin/refresh*", "indices:admin/flush*"],
    "manage": ["manage"],
    "all": ["indices_all"],
}
# These are checked for the whole request first, and then again for each index in it.
_CLUSTER = [
    *("cluster:monitor/main", "indices:data/write/bulk", "indices:data/read/scroll*"),
    *("indices:data/read/mget", "indices:data/read/msearch", "indices:data/read/mtv"),
]
# What the index is first filled with. The image's own files have demonstration users with known passwords.
_INITIAL_CONFIG: dict[str, tuple[str, dict[str, object]]] = {
    "config": ("config", {"config": {"dynamic": security_config.complete({})}}),
    "internal_users": ("internalusers", {}),
    "roles_mapping": ("rolesmapping", {}),
}


class SecurityPlugin:
    """The Security of OpenSearch: manages users and roles through the security plugin's REST API."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._flushed = False  # An earlier pilot may have stopped between a change and its flush.

    def prepare(self, version: tuple[int, ...]) -> dict[str, object]:
        self._api.tls.load_cert_chain(certificates.CERTIFICATE, certificates.KEY)
        for name, (kind, content) in _INITIAL_CONFIG.items():
            meta = {"_meta": {"type": kind, "config_version": 2}}
            files.write_yaml(f"opensearch-security/{name}.yml", {**meta, **content})
        values: dict[str, object] = {
            "ssl.transport.pemkey_filepath": "tls/tls.key",
            "ssl.transport.pemcert_filepath": "tls/tls.crt",
            "ssl.transport.pemtrustedcas_filepath": "tls/ca.crt",
            "ssl.transport.enforce_hostname_verification": False,
            "ssl.http.enabled": True,
            "ssl.http.pemkey_filepath": "tls/server.key",
            "ssl.http.pemcert_filepath": "tls/server.crt",
            "ssl.http.pemtrustedcas_filepath": "tls/ca.crt",
            "nodes_dn": [MEMBER],
            "authcz.admin_dn": [MEMBER],
            "allow_default_init_securityindex": True,
            "restapi.roles_enabled": ["all_access"],
        }
        if version >= (2, 12):
            values["restapi.admin.enabled"] = True  # Lets the members' certificate write `securityConfig`.
        if version >= (2, 19):
            values["ssl.certificates_hot_reload.enabled"] = True
            values["ssl.http.enforce_cert_reload_dn_verification"] = False
            values["ssl.transport.enforce_cert_reload_dn_verification"] = False
        return {f"plugins.security.{name}": value for name, value in values.items()}

    async def open(self) -> bool:
        return bool(
            (await self._api.call("GET", "/_plugins/_security/health", tolerate=503))["status"] == "UP"
        )

    async def apply(self, accounts: Sequence[Account], passwords: Mapping[str, str], elected: bool) -> str:
        self._api.tls.load_cert_chain(certificates.CERTIFICATE, certificates.KEY)
        if not elected:
            return ""
        users, roles = [await self._api.call("GET", f"{API}/{kind}") for kind in ("internalusers", "roles")]
        refusal = ""
        for account in accounts:
            try:
                if account.name in passwords:
                    await self._ensure_user(
                        account, passwords[account.name], users.get(account.name, {}), roles
                    )
            except Error as error:
                if not error.refused:
                    raise
                refusal = refusal or f"the user {account.name} is refused: {error}"
        wanted = {account.name for account in accounts}
        for name, user in users.items():
            if MARK in user.get("attributes", {}) and name not in wanted:
                self._flushed = False
                await self._api.call("DELETE", f"{API}/internalusers/{name}")
        for name in roles:
            if name.startswith(ROLE_PREFIX) and name.removeprefix(ROLE_PREFIX) not in wanted:
                await self._api.call("DELETE", f"{API}/roles/{name}")
        if users and not self._flushed:
            # A login that overlaps a change puts the old password back in the server's cache, for an hour.
            await asyncio.sleep(LOGIN_SECONDS)
            await self._api.call("DELETE", f"{API}/cache")
        self._flushed = True
        return refusal

    async def _ensure_user(
        self,
        account: Account,
        password: str,
        found: Mapping[str, object],
        roles: Mapping[str, Mapping[str, object]],
    ) -> None:
        own_role = ROLE_PREFIX + account.name
        user_roles = ["all_access"]
        if account.name != names.ADMIN:
            user_roles = [own_role, *account.roles]
            await ensure_role(self._api, own_role, account.grants, roles)
        user = {"opendistro_security_roles": user_roles, "attributes": {MARK: account.secret.revision}}
        if any(found.get(key) != value for key, value in user.items()):
            if found:
                self._flushed = False
            await self._api.call("PUT", f"{API}/internalusers/{account.name}", {**user, "password": password})


async def ensure_role(
    api: Api, name: str, grants: Sequence[Grant], roles: Mapping[str, Mapping[str, object]]
) -> None:
    """Give a role just these grants, unless the server's `roles` show that it has them."""
    role = _role(grants)
    if _meaning(roles.get(name, {})) != _meaning(role):
        await api.call("PUT", f"{API}/roles/{name}", role)


def _role(grants: Sequence[Grant]) -> dict[str, object]:
    permissions = [
        {
            "index_patterns": list(grant.indices),
            "allowed_actions": [name for privilege in grant.privileges for name in _PRIVILEGES[privilege]],
        }
        for grant in grants
    ]
    summary = "; ".join(f"{' '.join(grant.privileges)} on {' '.join(grant.indices)}" for grant in grants)
    return {
        "description": f"From Pilotage: {summary}",
        "cluster_permissions": _CLUSTER,
        "index_permissions": permissions,
    }


def _meaning(role: Mapping[str, Any]) -> object:
    """Return what a role allows. The server adds empty fields, and may reorder lists."""
    indices = [
        ({*entry["index_patterns"]}, {*entry["allowed_actions"]})
        for entry in role.get("index_permissions", ())
    ]
    return {*role.get("cluster_permissions", ())}, indices
