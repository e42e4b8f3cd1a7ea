"""What both flavours' security must do. Each keeps its accounts in its own way."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from pilotage.engines.search.orders import Account

ROLE_PREFIX = "pilotage_user_"
MAPPING_PREFIX = "pilotage_mapping_"


class Security(Protocol):
    """How a flavour sets up TLS and accounts: FileRealm for Elasticsearch, SecurityPlugin for OpenSearch."""

    def prepare(self, version: tuple[int, ...]) -> dict[str, object]:
        """Write the files for a start, give the pilot its login, and return the settings."""

    async def open(self) -> bool:
        """Return whether the server can check a client's login yet."""

    async def apply(self, accounts: Sequence[Account], passwords: Mapping[str, str], elected: bool) -> str:
        """Make these the server's accounts, and return why one was refused, or "".

        An account with no password is left as it is.
        """
