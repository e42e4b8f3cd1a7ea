"""Makes the server trust the private CAs of backup stores, with no restart.

The JVM is always told to use the trust store here. While there is no such file it uses its own, and it looks
again for each new client, as the S3 plugin makes for each repository.
"""

import os
import re
import shutil
from pathlib import Path

from pilotage.engines.search.flavours import Flavour
from pilotage.engines.search.pilot import files, tools
from pilotage.errors import Refusal
from pilotage.pilot.children import Children

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)
_PASSWORD = "changeit"  # That of every JDK's own trust store, which holds no secret.


class Truststore:
    """The JDK's CAs, and those that have been added for this run of the server."""

    def __init__(self, children: Children, flavour: Flavour) -> None:
        self._children = children
        self._jdk = Path(os.environ.get(f"{flavour.env_prefix}_JAVA_HOME") or f"{flavour.home}/jdk")
        self._added: set[bytes] = set()

    def reset(self) -> None:
        """Forget the added CAs, before a start."""
        self._added = set()
        (path := files.CONFIG / files.TRUSTSTORE).unlink(missing_ok=True)
        # The JVM prefers this to `cacerts`, but does not fall back on it.
        if (preferred := self._jdk / "lib/security/jssecacerts").exists():
            shutil.copyfile(preferred, path)

    async def add(self, pem: bytes) -> bool:
        """Trust these CAs too, and return whether one is new. Raise Refusal if one cannot be read."""
        new = sorted({*_CERTIFICATE.findall(pem)} - self._added)
        path = files.CONFIG / files.TRUSTSTORE
        draft, source = path.with_suffix(".draft"), path.with_suffix(".pem")
        for certificate in new:
            shutil.copyfile(path if path.exists() else self._jdk / "lib/security/cacerts", draft)
            source.write_bytes(certificate + b"\n")
            command = [str(self._jdk / "bin/keytool"), "-J-Xmx32m", "-importcert", "-noprompt"]
            command += ["-alias", f"pilotage-{len(self._added)}", "-file", str(source)]
            command += ["-keystore", str(draft), "-storepass", _PASSWORD]
            if failure := await tools.run(self._children, command, {}):
                raise Refusal(f"its ca.crt cannot be added to the trust store: {failure}")
            draft.replace(path)
            self._added.add(certificate)
        return bool(new)
