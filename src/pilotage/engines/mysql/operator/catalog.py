"""What mysqld will refuse in a `config`, by a table of its options that `pilotage.lab.mysql_catalog` makes.

Only `pilotage check` and `diff` ask. The table knows a few releases, so the operator leaves the last word to mysqld.
"""

import difflib
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from pilotage.api import units
from pilotage.api.mysql import PINNED, MySQLSpec
from pilotage.api.schema import Problem
from pilotage.engines.mysql import settings

FILE = Path(__file__).with_name("catalog.json")
# Of plugins that INSTALL PLUGIN may have added. A component's options have a dot in their names.
_PLUGIN = re.compile(
    r"(audit_log|authentication|connection_control|ddl_rewriter|keyring|mysql_(firewall|native_password|no_login)"
    r"|auth_socket|rewriter|telemetry|thread_pool|validate_password|version_tokens)(_|$)|.*\."
)
_SHAPES = {
    # mysqld reads no further than a suffix's first letter, so it takes 64MB and 1Gi.
    "integer": (r"[-+]?[0-9]+([KMGTPE].*)?", "a whole number, with K, M or G if need be"),
    "number": (r"[-+]?([0-9]+[KMGTPE].*|([0-9]+\.?[0-9]*|\.[0-9]+)(E[-+]?[0-9]+)?)", "a number"),
    "switch": (r"ON|OFF|TRUE|FALSE|0|1", "true or false"),
}


class Release(msgspec.Struct, frozen=True):
    """The options and collations that one release of mysqld knows."""

    options: dict[str, list[str]]  # The kind of each, and then the words that it takes.
    collations: dict[str, list[str]]  # Of each character set.
    dynamic: frozenset[str]  # The variables that SET GLOBAL can change.


@functools.cache
def _releases() -> dict[tuple[int, ...], Release]:
    found = msgspec.json.decode(FILE.read_bytes(), type=dict[str, Release])
    return {units.version(name): found[name] for name in sorted(found, key=units.version)}


def problems(spec: MySQLSpec) -> Iterator[Problem]:
    """Yield the settings that this spec's mysqld will not take. A custom image may take anything."""
    config = {
        key: value for key, value in settings.chosen(spec).items() if not any(settings.problems({key: value}))
    }
    version = units.version(PINNED.get(spec.version, spec.version))
    given = {
        key: ",".join(settings.from_config({key: value})[settings.option(key)])
        for key, value in config.items()
    }
    if spec.image:
        return
    for key in given:
        if cause := _unknown_option(key, version, given) or _wrong_value(key, version, given):
            yield Problem(("spec", "config", key), cause)


def is_dynamic(option: str, version: str) -> bool | None:
    """Return whether SET GLOBAL can change an option in this version, or None if the table cannot tell."""
    name = settings.variable(option)
    spellings = {name, settings.stem(name)}
    answers = {
        name in release.dynamic
        for release in _neighbours(units.version(version))
        if name in release.dynamic or spellings & release.options.keys()
    }
    return answers.pop() if len(answers) == 1 else None


def _neighbours(version: tuple[int, ...]) -> list[Release]:
    """Return the known releases on either side of this one. Whatever either takes may be right."""
    releases = _releases()
    before = [release for number, release in releases.items() if number <= version][-1:]
    return before + [release for number, release in releases.items() if number >= version][:1]


def _unknown_option(key: str, version: tuple[int, ...], given: dict[str, str]) -> str:
    name = settings.stem(key)
    releases = _releases()
    spellings = {name, settings.option(key), f"skip_{name}"}
    loads_plugins = any(settings.stem(other) in ("plugin_load_add", "early_plugin_load") for other in given)
    if settings.option(key).startswith("loose_") or _PLUGIN.match(name) or loads_plugins:
        return ""
    if any(spellings & release.options.keys() for release in _neighbours(version)):
        return ""
    had = [number for number, release in releases.items() if spellings & release.options.keys()]
    if not had and version > max(releases):
        return ""
    known = {option for release in _neighbours(version) for option in release.options}
    hint = ("" if had else _suggestion(name, known)) or f"; mysqld would ignore loose_{name}"
    return f"MySQL {'.'.join(map(str, version))} has no option {key}{hint}"


def _wrong_value(key: str, version: tuple[int, ...], given: dict[str, str]) -> str:
    name = settings.variable(settings.option(key))
    value = given[key]
    releases = [release for release in _neighbours(version) if name in release.options]
    causes = [
        _wrong_value_in_release(name, value, release, given, version <= max(_releases()))
        for release in releases
    ]
    return causes[0] if causes and all(causes) else ""


def _wrong_value_in_release(
    name: str, value: str, release: Release, given: dict[str, str], knows_words: bool
) -> str:
    """Return why one release refuses this value, or an empty string.

    `knows_words` is false for a version later than the table, which may take words that the table lacks.
    """
    kind, *words = release.options[name]
    if kind in _SHAPES:
        pattern, wanted = _SHAPES[kind]
        return "" if re.fullmatch(pattern, value.upper()) else f"{value!r} is not {wanted}"
    if name == "default_tmp_storage_engine" and value.upper() in (
        "HEAP",
        *map(str.upper, settings.UNSAFE_ENGINES),
    ):
        return f"{value} is disabled, as it is not crash-safe, so no temporary table could be created"
    if not knows_words:
        return ""
    if name in ("character_set_server", "collation_server"):
        return _wrong_charset(name, release, given)
    if kind == "text" or value.isdecimal():
        return ""
    for part in [value] if kind == "one" else filter(None, value.split(",")):
        if kind == "flags" and part.lower() != "default":
            part, _, state = part.partition("=")
            if not _is_among(state, ("on", "off", "default")):
                return f"{part} must be on, off or default"
        if not _is_among(part, (*words, "default") if kind == "flags" else words):
            return f"{part!r} is not one of its values{_suggestion(part, words) or ': ' + ', '.join(words)}"
    return ""


def _wrong_charset(name: str, release: Release, given: dict[str, str]) -> str:
    values = {
        settings.stem(key): re.sub(r"^utf8(?=_|$)", "utf8mb3", text.lower()) for key, text in given.items()
    }
    charset = values.get("character_set_server", "utf8mb4")
    if charset not in release.collations:
        wrong = name == "character_set_server"
        return f"{charset!r} is no character set{_suggestion(charset, release.collations)}" if wrong else ""
    if name == "collation_server" and values[name] not in release.collations[charset]:
        return f"{values[name]!r} is no collation of {charset}, which is the character_set_server"
    return ""


def _is_among(word: str, words: Iterable[str]) -> bool:
    """Whether mysqld would take the word for one of these.

    mysqld takes a word in any case, and by its beginning. Where there is ON, TRUE may do for it.
    """
    known = {choice.upper() for choice in words}
    known |= {"TRUE", "FALSE"} if "ON" in known else set()
    return bool(word) and any(choice.startswith(word.strip().upper()) for choice in known)


def _suggestion(word: str, known: Iterable[str]) -> str:
    spelled = {choice.lower(): choice for choice in known}
    close = difflib.get_close_matches(word.lower(), spelled, 1, 0.85)
    return f"; did you mean {spelled[close[0]]}?" if close else ""
