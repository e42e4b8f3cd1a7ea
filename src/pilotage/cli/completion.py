"""Answer a shell's request for completions. `main` is also the script `kubectl_complete-pilotage`.

Every shell asks the same way as kubectl does. The arguments are the words so far, of which the last is
unfinished. The answer has a line for each choice, `WORD` or `WORD<tab>HELP`, and a last line `:DIRECTIVE`.
"""

import sys
from collections.abc import Sequence
from typing import Any

import typer
from typer.core import TyperGroup

from pilotage.cli.main import GROUPS, SHARED_FLAGS, VERBS, application, verb_first

# Cobra's directives: whether the shell should offer file names.
FILES = 0
NO_FILES = 4


def main(words: list[str] | None = None) -> None:
    """Print the choices for the last of `words`, which default to the program's arguments."""
    *before, last = (sys.argv[1:] if words is None else words) or [""]
    found = choices(before, last)
    print(*found or (), f":{FILES if found is None else NO_FILES}", sep="\n")


def choices(before: Sequence[str], last: str) -> list[str] | None:
    """Return the ways to finish the word `last`, or None if any file name would do.

    A choice may be followed by a tab and its help.
    """
    words = list(before)
    if last.startswith("-") and "=" in last:
        flag, _, last = last.partition("=")
        words.append(flag)
    if "--" in words:
        return None
    found = _choices(verb_first(words), words[-1] if words else "", last.startswith("-"))
    if found is None:
        return None
    return [choice for choice in found if choice.startswith(last)]


def _choices(words: list[str], previous: str, wants_flag: bool) -> list[str] | None:
    verbs = (*VERBS, *GROUPS)
    has_verb = bool(words) and not words[0].startswith("-")
    if not has_verb and not wants_flag and previous not in SHARED_FLAGS:
        return list(verbs)
    if has_verb and words[0] not in verbs:
        return []
    if not has_verb:
        # Only kubectl's flags may come before the verb. `restart` stands in for any verb that has them.
        words = ["restart", *words]
    command: Any = typer.main.get_command(application(words[:1]))
    while isinstance(command, TyperGroup):
        if not words or words[0] not in command.commands:
            return [] if words and not words[0].startswith("-") else list(command.commands)
        command, words = command.commands[words[0]], words[1:]
    options = {
        flag: parameter
        for parameter in command.params
        for flag in (*parameter.opts, *parameter.secondary_opts)
        if flag.startswith("-")
    }
    given, wanted = _parse(words, command.params, options)
    if wants_flag and (not wanted or not wanted.opts[0].startswith("-")):
        flags = {flag: option for flag, option in options.items() if has_verb or flag in SHARED_FLAGS}
        described = [
            f"{flag}\t{option.help or ''}".strip() for flag, option in flags.items() if not option.hidden
        ]
        return [*described, "--help"]
    return _values(wanted, given) if wanted else []


def _parse(
    words: Sequence[str], parameters: Sequence[Any], options: dict[str, Any]
) -> tuple[dict[str, str], Any]:
    """Return the values given so far, by parameter name, and the parameter that the next word is for."""
    arguments = [parameter for parameter in parameters if parameter not in options.values()]
    given = {}
    waiting = None  # The option whose value is the next word.
    for word in words:
        if word.startswith("--"):  # --flag or --flag=value
            flag, has_value, value = word.partition("=")
        else:  # -f, -fvalue or -f=value
            flag, has_value, value = word[:2], word[2:], word[2:].lstrip("=")
        if waiting:
            given[waiting.name] = word
            waiting = None
        elif flag in options and has_value:
            given[options[flag].name] = value
        elif flag in options and not options[flag].is_flag:
            waiting = options[flag]
        elif arguments and not word.startswith("-"):
            given[arguments.pop(0).name] = word
    return given, waiting or next(iter(arguments), None)


def _values(parameter: Any, given: dict[str, str]) -> list[str] | None:
    if parameter.metavar == "FILE":
        return None
    if fixed := _fixed_values(parameter):
        return fixed
    from pilotage.cli import completion_names

    return completion_names.candidates(parameter.name, parameter.metavar or "", given)


def _fixed_values(parameter: Any) -> list[str]:
    spelled = (parameter.metavar or "").split("|")
    if len(spelled) > 1 and all(word.islower() for word in spelled):
        return spelled
    return [item.value for item in parameter.shell_complete(None, "")]
