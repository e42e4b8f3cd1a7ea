"""The health checks under gitops/, run by a real Lua and a real CEL, in the order that Argo CD and Flux run them."""

import functools
from pathlib import Path

import celpy
import yaml
from lupa import lua51

FOLDER = Path(__file__).parents[3] / "gitops"
SCRIPTS = yaml.safe_load((FOLDER / "argocd.yaml").read_text())["data"]
EXPRESSIONS = {
    check["kind"]: check
    for check in yaml.safe_load((FOLDER / "flux.yaml").read_text())["spec"]["healthCheckExprs"]
}
AS_FLUX = {"Healthy": "current", "Suspended": "current", "Degraded": "failed", "Progressing": "inProgress"}


def argo(body):
    """Return the health and the message that Argo CD's script gives an object."""
    lua = lua51.LuaRuntime()
    lua.execute("string, math, io, os = nil; getmetatable('').__index = nil")  # As Argo CD has it.
    lua.globals().obj = lua.table_from(body, recursive=True)
    result = lua.execute(SCRIPTS[f"resource.customizations.health.pilotage.dev_{body['kind']}"])
    return result.status, result.message


def flux(body):
    """Evaluate Flux's expressions.

    Flux's own check of status.observedGeneration is left out, so that they must be right alone.
    """
    variables = {name: celpy.json_to_cel(value) for name, value in body.items()}
    for verdict in ("inProgress", "failed", "current"):
        if expression := EXPRESSIONS[body["kind"]].get(verdict):
            result = _program(expression).evaluate(variables)
            assert isinstance(result, bool | celpy.celtypes.BoolType), result
            if result:
                return verdict
    return "inProgress"


def health(body):
    """Return Argo CD's health for an object, after checking that Flux agrees."""
    word, _ = argo(body)
    assert flux(body) == AS_FLUX[word], body
    return word


@functools.cache
def _program(expression):
    environment = celpy.Environment()
    return environment.program(environment.compile(expression))
