"""The entry point of the `pilotage` command, which imports and runs one verb."""

import io
import keyword
import pkgutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from pilotage import __version__
from pilotage.errors import Refusal

# Each is a module of `commands`, with a function of the same name, or with a Typer `app`.
VERBS = (
    "demo",
    "install",
    "uninstall",
    "check",
    "diff",
    "status",
    "connect",
    "import",
    "switchover",
    "restart",
    "apply-now",
    "replace",
    "recover",
    "promote",
    "rotate",
    "plan",
    "backup",
    "backups",
    "verify",
    "restore",
    "drill",
    "report",
    "monitoring",
    "operator",
    "completion",
)
GROUPS = ("site", "lab", "image")
SHARED_FLAGS = ("-n", "--namespace", "--context", "--kubeconfig", "-o", "--output")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A locale may lack a character of a name, or of a chart.
        sys.stdout.reconfigure(errors="replace")
    if sys.argv[1:2] == ["__complete"]:
        pkgutil.resolve_name("pilotage.cli.completion:main")(sys.argv[2:])
        return
    arguments = verb_first(sys.argv[1:])
    names = (*VERBS, *GROUPS)
    # Only the verb that runs is imported.
    wanted = [name for name in arguments[:1] if name in (*names, "--version")] or names
    plugin = Path(sys.argv[0]).stem == "kubectl-pilotage"
    try:
        application(wanted)(arguments, prog_name="kubectl pilotage" if plugin else "pilotage")
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(1)


def application(names: Iterable[str]) -> typer.Typer:
    """Build the Typer application with only these verbs and groups."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in names:
        if name in GROUPS:
            app.add_typer(pkgutil.resolve_name(f"pilotage.cli.commands.{name}:app"), name=name)
        elif name in VERBS:
            symbol = f"{name}_" if keyword.iskeyword(name) else name.replace("-", "_")
            app.command(name)(pkgutil.resolve_name(f"pilotage.cli.commands.{symbol}:{symbol}"))
    return app


def verb_first(arguments: Sequence[str]) -> list[str]:
    """Move kubectl's flags from before the verb to after it."""
    at = 0
    while at < len(arguments):
        word = arguments[at]
        if word in SHARED_FLAGS:
            at += 2
        elif word.partition("=")[0] in SHARED_FLAGS or word[:2] in SHARED_FLAGS:
            at += 1
        else:
            end = at + 2 if word == "site" else at + 1  # `site` is a group: its verb is the next word.
            return [*arguments[at:end], *arguments[:at], *arguments[end:]]
    return list(arguments)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"pilotage {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Run databases on Kubernetes.

    -n, --context, --kubeconfig and -o mean what they do for kubectl, before or after the command.
    """
