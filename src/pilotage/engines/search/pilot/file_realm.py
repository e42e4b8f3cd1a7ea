"""Elasticsearch's security. Accounts are in files on every node, so they work with no healthy index."""

import asyncio
import base64
import hashlib
import secrets
from collections.abc import Mapping, Sequence

from aiohttp import BasicAuth

from pilotage.api.schema import Json
from pilotage.api.search import Grant
from pilotage.engines.search import names
from pilotage.engines.search.orders import Account
from pilotage.engines.search.pilot import files
from pilotage.engines.search.pilot.http import Api, Error
from pilotage.engines.search.pilot.security import ROLE_PREFIX

_PRIVILEGES = {
    "read": ["read", "view_index_metadata", "read_cross_cluster"],
    "write": ["write", "create_index", "auto_configure", "maintenance"],
    "manage": ["manage"],
    "all": ["all"],
}
_ROUNDS = 10_000


class FileRealm:
    """The Security of Elasticsearch: writes the users and roles files that the server reads."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._password = secrets.token_urlsafe(24)
        self._users = {names.PILOT_USER: (self._password, _hashed(self._password))}
        self._accounts: Sequence[Account] = ()

    def prepare(self, version: tuple[int, ...]) -> dict[str, object]:
        self._api.login = BasicAuth(names.PILOT_USER, self._password)
        self._write()
        return {
            "xpack.security.enabled": True,
            "xpack.security.transport.ssl.enabled": True,
            "xpack.security.transport.ssl.verification_mode": "certificate",
            "xpack.security.transport.ssl.key": "tls/tls.key",
            "xpack.security.transport.ssl.certificate": "tls/tls.crt",
            "xpack.security.transport.ssl.certificate_authorities": "tls/ca.crt",
            "xpack.security.http.ssl.enabled": True,
            "xpack.security.http.ssl.key": "tls/server.key",
            "xpack.security.http.ssl.certificate": "tls/server.crt",
            "resource.reload.interval.high": "1s",
        }

    async def open(self) -> bool:
        return True

    async def apply(self, accounts: Sequence[Account], passwords: Mapping[str, str], elected: bool) -> str:
        for name, password in passwords.items():
            if self._users.get(name, ("",))[0] != password:
                self._users[name] = password, _hashed(password)
        self._accounts = [account for account in accounts if account.name in self._users]
        self._write()
        for account in self._accounts:
            await self._await_login(account)
        if not elected:
            return ""
        for account in self._accounts:
            for role in account.roles:
                if not await self._api.call("GET", f"/_security/role/{role}", tolerate=404):
                    return f"the user {account.name} is to have the role {role}, which does not exist"
        return ""

    def _write(self) -> None:
        users_by_role: dict[str, list[str]] = {"superuser": [names.PILOT_USER]}
        for account in self._accounts:
            for role in _roles(account):
                users_by_role.setdefault(role, []).append(account.name)
        files.write_yaml(
            "roles.yml", {ROLE_PREFIX + account.name: role_for(account.grants) for account in self._accounts}
        )
        files.write(
            "users_roles", "".join(f"{role}:{','.join(users)}\n" for role, users in users_by_role.items())
        )
        listed = (names.PILOT_USER, *(account.name for account in self._accounts))
        files.write("users", "".join(f"{name}:{self._users[name][1]}\n" for name in listed))

    async def _await_login(self, account: Account) -> None:
        """Wait until the account can log in with its roles. The server reads the files once a second."""
        login = BasicAuth(account.name, self._users[account.name][0], "utf-8")
        for _ in range(20):
            answer = await self._api.call("GET", "/_security/_authenticate", login=login, tolerate=401)
            if {*answer.get("roles", ())} >= {*_roles(account)}:
                return
            await asyncio.sleep(0.3)
        raise Error(401, f"the server has not loaded the user {account.name}")


def _roles(account: Account) -> tuple[str, ...]:
    return ("superuser",) if account.name == names.ADMIN else (ROLE_PREFIX + account.name, *account.roles)


def role_for(grants: Sequence[Grant]) -> Json:
    """Return the definition of a role that has these grants."""
    indices = [
        {
            "names": grant.indices,
            "privileges": [name for privilege in grant.privileges for name in _PRIVILEGES[privilege]],
        }
        for grant in grants
    ]
    return {"cluster": ["cluster:monitor/main"], "indices": indices}  # Client libraries begin with `GET /`.


def _hashed(password: str) -> str:
    salt = secrets.token_bytes(32)
    key = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _ROUNDS, 32)
    return f"{{PBKDF2}}{_ROUNDS}${base64.b64encode(salt).decode()}${base64.b64encode(key).decode()}"
