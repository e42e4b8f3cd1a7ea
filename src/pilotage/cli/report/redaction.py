"""Remove secrets from objects and text.

In fields where users write freely, a value stays only if it cannot be a secret. What is removed there, and
what Secrets hold, is then also removed from all other text, since servers and sidecars quote their settings.
"""

import base64
import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from pilotage.api import meta
from pilotage.api.pod import RUNTIME

MARK = "REDACTED"
SHORTEST = 6  # Text is not searched for shorter values, which would match everywhere.
_SENSITIVE = re.compile(r"pass|pwd|secret|token|credential|auth|private|key|salt|seed|pin\b", re.IGNORECASE)
_SECRET_FIELD = re.compile(r"(password|passwd|passphrase|token)$", re.IGNORECASE)
_HARMLESS = re.compile(r"-?\d{1,12}(\.\d+)?\s?(%|[kmgt]i?b?|[mun]?s|[hd])?|true|false|on|off|", re.IGNORECASE)
_SETTINGS = ("config", "settings", "options", "volumeAttributes")
_CONTENTS = ("data", "stringData", "binaryData")
_OWN_VARIABLES = re.compile(
    r"USER|PILOTAGE_(NAMESPACE|CLUSTER|CLUSTER_ID|DOMAIN|PORT|MEMORY|DATA|IMAGE)", re.ASCII
)
_PLAIN_ANNOTATIONS = re.compile(
    r"pilotage\.dev/.*|(pv|volume|volume\.beta|deployment)\.kubernetes\.io/.*|.*/default-container"
)
_ANNOTATIONS_WITH_COPIES = (
    "kubectl.kubernetes.io/last-applied-configuration",
    meta.POOL_SPEC,
    "pilotage.dev/template",
)
_PUBLIC_KEYS = re.compile(
    r"type|provider|host|port|username|database|datacenter|format|clusterID|uri|.*\.crt"
)
_QUOTED = r"""(?:'(?:[^'\\\n]|\\.|'')*'?|\\"(?:(?!\\").)*(?:\\")?|"(?:[^"\\\n]|\\.)*"?)"""
_NAMES = r"(?:password|passwd|passphrase|pwd|secret|(?:secret|access|api|account|private)[-_.]?key|(?<![a-z])token)"
_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"()-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[\s\S]{0,8000}?-----END [A-Z ]*-----|[-\s\w+/=\\]*)",
        r"(://)[^\s/@:]*:[^\s/]*(?=@)",
        r"(://)[^\s/@:\"']+(?=@(?!sha256))",
        r"(://[^\s?\"']{1,500}\?)[^\s\"']*=[^\s\"'\\]*",
        rf"(\bIDENTIFIED\s+(?:WITH\s+\S+\s+)?(?:BY|AS)\s+|\bPASSWORD\s+){_QUOTED}",
        rf"({_NAMES}\\?[\"']?\s?=\s?|{_NAMES}\\?[\"']\s?:\s?|passw(?:or)?d: )(?!YES\b|NO\b)(?:{_QUOTED}|[^\s,;&]+)",
        r"(\bBearer |Authorization\W{1,6}(?:Basic|ApiKey) )[-\w.~+/=]{8,}",
        r"()(?:\bPw1-[-\w]{28}|[-\w]{27}aA1-|\beyJ[-\w]{10,}\.[-\w]+\.[-\w]+)",  # Our passwords, and JWTs.
    )
]


def patterns(text: str) -> str:
    """Redact whatever looks like a secret in `text`, by its form alone."""
    for pattern in _PATTERNS:
        text = pattern.sub(lambda found: (found[1] or "") + MARK, text)
    return text


class Redactor:
    """Learns secret values from objects and Secrets, and then redacts them in any text.

    Call `learn_secret` and `strip` on everything first, then `finish_learning`, and only then `text` or
    `all_text`.
    """

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._forms: list[str] = []

    def learn_secret(self, values: Mapping[str, bytes]) -> None:
        """Remember a Secret's values, except those under keys that are known to be public."""
        for key, value in values.items():
            if not _PUBLIC_KEYS.fullmatch(key):
                self._known |= {value.decode(errors="replace"), base64.b64encode(value).decode()}

    def strip(self, value: Any, under: str = "") -> Any:
        """Return an object with its free-form values redacted, and remember them.

        `under` is the key that holds `value`.
        """
        if isinstance(value, list):
            if under in ("command", "args"):
                return self._command(value)
            return [self.strip(item, under) for item in value]
        if not isinstance(value, dict):
            return self._hide(value) if isinstance(value, str) and _SECRET_FIELD.search(under) else value
        if under in _SETTINGS or under in _CONTENTS:
            return self._settings(value, secret=under in _CONTENTS)
        if under == "annotations":
            return {key: self._annotation(key, annotation) for key, annotation in value.items()}
        if "value" in value and under in ("env", "httpHeaders", "patch"):
            name = str(value.get("name") or value.get("path"))
            if not _OWN_VARIABLES.fullmatch(name):
                secret = bool(_SENSITIVE.search(name)) or "data/" in name.lower()
                return value | {"value": self._settings(value["value"], secret)}
        return {key: self.strip(child, key) for key, child in value.items() if key != "managedFields"}

    def _settings(self, value: Any, secret: bool) -> Any:
        if isinstance(value, dict):
            return {
                key: self._settings(child, secret or key in _CONTENTS or bool(_SENSITIVE.search(key)))
                for key, child in value.items()
            }
        if isinstance(value, list):
            return [self._settings(item, secret) for item in value]
        if value is None or isinstance(value, bool) or (not secret and _HARMLESS.fullmatch(str(value))):
            return value
        return self._hide(str(value))

    def _command(self, words: list[Any]) -> list[Any]:
        """Redact a container's command or arguments, unless they are Pilotage's own."""
        if words[:1] in ([f"{RUNTIME}/bin/python3"], ["operator"]) or words[-1:] == [RUNTIME]:
            return words
        return [self._hide(str(word)) for word in words]

    def _annotation(self, key: str, value: Any) -> Any:
        if key in _ANNOTATIONS_WITH_COPIES:
            try:
                self.strip(json.loads(value))  # It may hold a password that has since been changed.
            except (ValueError, TypeError):
                return self._hide(str(value))
            return MARK
        if _PLAIN_ANNOTATIONS.fullmatch(key):
            return value
        return self._settings(value, bool(_SENSITIVE.search(key)))

    def _hide(self, value: str) -> str:
        """Remember a value and the secrets that may be inside it, and return its replacement."""
        self._known.add(value)
        # As in --password=VALUE and -pVALUE, and a Secret's data in a template.
        self._known |= {found[1] for found in re.finditer(r"(?:=|(?<!\S)-p|://[^:/]*:)([^\s@'\"]+)", value)}
        self._known |= set(re.findall(r"'([^']+)'", value))
        with contextlib.suppress(ValueError):
            self._known.add(base64.b64decode(value, validate=True).decode())
        return MARK

    def finish_learning(self, names: Iterable[str]) -> None:
        """Settle what to redact. The objects' `names` are public, even if a variable repeats one."""
        public = " ".join(names)
        forms = {form for secret in self._known if secret not in public for form in _encodings(secret)}
        self._forms = sorted((form for form in forms if form not in public), key=len, reverse=True)

    def text(self, text: str) -> str:
        """Redact the remembered values, and whatever looks like a secret."""
        for form in self._forms:
            text = text.replace(form, MARK)
        return patterns(text)

    def all_text(self, value: Any) -> Any:
        """Apply `text` to every string in an object, before YAML folds and escapes them."""
        if isinstance(value, dict):
            return {key: self.all_text(child) for key, child in value.items()}
        if isinstance(value, list):
            return [self.all_text(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


def _encodings(value: str) -> Iterator[str]:
    """Yield the ways in which a value, or a line of it, may be quoted or encoded in a log."""
    for part in {value, *map(str.strip, value.splitlines())}:
        if len(part) >= SHORTEST and not part.startswith("-----"):
            yield from (part, quote(part, ""), quote_plus(part), base64.b64encode(part.encode()).decode())
            yield from (json.dumps(part)[1:-1], json.dumps(part, ensure_ascii=False)[1:-1], repr(part)[1:-1])
            yield part.replace("'", "''")
