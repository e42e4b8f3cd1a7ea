"""What the verbs that talk to Kubernetes share: kubectl's flags, a client, and how they end."""

import asyncio
import contextlib
import functools
import inspect
import re
import shutil
import signal
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from pilotage.cli.output import Format, OutputOption, printable
from pilotage.errors import Refusal
from pilotage.kube import config
from pilotage.kube.client import ApiError, Kube

DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


def namespace_name(text: str | None) -> str | None:
    """Validate a namespace's name, as the callback of a flag."""
    if text and not re.fullmatch(DNS_LABEL, text):
        raise typer.BadParameter(f"{text!r} cannot be the name of a namespace.")
    return text


def namespace_names(text: str) -> tuple[str, ...]:
    """Split and validate a list of namespaces such as `a,b`, dropping repeats."""
    return tuple(dict.fromkeys(filter(None, (namespace_name(word.strip()) for word in text.split(",")))))


@dataclass
class Session:
    """The flags that a verb shares with kubectl, and the Kubernetes clients made from them."""

    given_namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", metavar="NAME", callback=namespace_name, help="The namespace."),
    ] = None
    context: Annotated[str | None, typer.Option(metavar="NAME", help="The kubeconfig's context.")] = None
    kubeconfig: Annotated[str | None, typer.Option(metavar="FILE", help="The kubeconfig to use.")] = None
    output: OutputOption = None

    def __post_init__(self) -> None:
        self._cleanup = contextlib.AsyncExitStack()

    @functools.cached_property
    def kube(self) -> Kube:
        """The client for the chosen context. It is made at first use, so `--print` needs no kubeconfig."""
        return self.kube_for(self.context)

    def kube_for(self, context: str | None) -> Kube:
        """Make a client for a context of the kubeconfig. It is closed when the verb ends."""
        try:
            kube = Kube(config.load(self.kubeconfig, context))
        except (OSError, ValueError) as error:
            raise Refusal(f"The kubeconfig's certificates cannot be used: {error}.") from error
        self._cleanup.push_async_callback(kube.close)
        return kube

    @property
    def namespace(self) -> str:
        return self.given_namespace or self.kube.namespace

    @property
    def format(self) -> Format:
        return self.output or Format.YAML

    def kubectl(self, *arguments: str) -> list[str]:
        """Return a kubectl command line for the same cluster and namespace."""
        if not shutil.which("kubectl"):
            raise Refusal("This command needs kubectl, which is not on the PATH.")
        flags = {"namespace": self.namespace, "context": self.context, "kubeconfig": self.kubeconfig}
        return ["kubectl", *(f"--{flag}={value}" for flag, value in flags.items() if value), *arguments]

    def run(self, work: Callable[["Session"], Awaitable[None]]) -> None:
        """Run a verb to its end. An API error becomes a Refusal, and SIGTERM cancels it as Ctrl-C does."""
        try:
            asyncio.run(self._run_cancellable(work))
        except ApiError as error:
            message = str(error) if error.code == 0 else f"Kubernetes refused: {error}"
            raise Refusal(printable(f"{message[0].upper()}{message[1:].rstrip('.')}.")) from error
        except asyncio.CancelledError:
            raise SystemExit(128 + signal.SIGTERM) from None

    async def _run_cancellable(self, work: Callable[["Session"], Awaitable[None]]) -> None:
        task = asyncio.current_task()
        assert task
        # Like Ctrl-C, so that the work cleans up after itself.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        async with self._cleanup:
            await work(self)


def verb(work: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Turn `async work(session, ...)` into a Typer command. The fields of Session become its flags too."""
    shared = inspect.signature(Session).parameters
    _, *own = inspect.signature(work).parameters.values()

    def command(**given: Any) -> None:
        session = Session(**{name: given.pop(name) for name in shared})
        session.run(functools.partial(work, **given))

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*own, *shared.values())]
    command.__doc__ = work.__doc__
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command
