"""Health checks for Argo CD, in Lua, and for Flux, in CEL. The two say the same of every object."""

from collections.abc import Sequence
from dataclasses import dataclass

from pilotage.api import backup, federation, operation, pilot
from pilotage.api.schema import API_VERSION, GROUP, Definition
from pilotage.install.generate import NOTICE, as_yaml

# Reasons that need a person to act, and so fail a sync. A restarting member or a missing Secret does not.
STUCK = (
    *("InvalidSpec", "NameClash", "StartFailed", "RestoreFailed", "VolumesLost", "RecordLost"),
    *("DiskFull", "CrashLoopBackOff", "ServiceRefused"),
    *("DowngradeRefused", "UpgradeSkipsMajor", "UpgradeSkipsRelease", "RoleRemovalRefused"),
    *("VolumeCannotShrink", "VolumeClassDiffers", "ClusterNameChanged", "OverrideRefused"),
)
AT_REST = ("Paused", "Stopped")
# Argo CD runs these without Lua's string library.
PRELUDE = """\
local status = obj.status or {}
local function say(health, message) return {status = health, message = message or ""} end
local unseen = say("Progressing", "Waiting for Pilotage to see this spec.")
if obj.metadata.deletionTimestamp then return say("Progressing", "It is being deleted.") end
"""
DELETING = "has(metadata.deletionTimestamp)"
OBSERVED = "has(status.observedGeneration) && status.observedGeneration == metadata.generation"


@dataclass(frozen=True)
class Check:
    """One kind's health check: Argo CD's Lua script, and Flux's `current` and `failed` expressions."""

    lua: str
    current: str
    failed: str = ""


def _by_condition(name: str, stuck: Sequence[str], at_rest: Sequence[str] = ()) -> Check:
    """Return a check that reads the condition `name`.

    While the condition is not true, the reasons `stuck` mean failed, `at_rest` mean suspended, and any other
    means in progress.
    """

    def table(reasons: Sequence[str], health: str) -> str:
        return "".join(f'  {reason} = "{health}",\n' for reason in reasons)

    def exists(test: str) -> str:
        own = (
            f"c.type == '{name}' && has(c.observedGeneration) && c.observedGeneration == metadata.generation"
        )
        return f"has(status.conditions) && status.conditions.exists(c, {own} && ({test}))"

    lua = f"""\
local reasons = {{
{table(at_rest, "Suspended")}{table(stuck, "Degraded")}}}
for _, c in ipairs(status.conditions or {{}}) do
  if c.type == "{name}" and c.observedGeneration == obj.metadata.generation then
    if c.status == "True" then return say("Healthy", c.message) end
    return say(reasons[c.reason] or "Progressing", c.message)
  end
end
return unseen
"""
    good = "c.status == 'True'" + (f" || c.reason in {list(at_rest)}" if at_rest else "")
    return Check(lua, exists(good), exists(f"c.reason in {list(stuck)}") if stuck else "")


def _by_phase(*good: str) -> Check:
    """Return a check that reads `status.phase`, for a kind that runs once and whose task cannot be edited."""
    healthy = ", ".join(f'{phase} = "Healthy"' for phase in good)
    lua = f"""\
if not status.phase then return unseen end
local phases = {{{healthy}, Failed = "Degraded"}}
return say(phases[status.phase] or "Progressing", status.message)
"""
    return Check(
        lua,
        f"has(status.phase) && status.phase in {list(good)}",
        "has(status.phase) && status.phase == 'Failed'",
    )


CLUSTER = _by_condition("Healthy", STUCK, AT_REST)
CHECKS = {
    federation.SITE: _by_condition("Ready", ()),
    operation.KIND: _by_phase("Succeeded"),
    backup.BACKUP: _by_phase("Succeeded", "Expiring"),
    # Nothing looks at a store before a cluster uses it, so a sync that waited for that would never end.
    backup.STORE: Check(
        """\
if obj.spec.claim and status.message then return say("Progressing", status.message) end
if obj.spec.claim and status.claim and status.claim ~= obj.spec.claim then return unseen end
return say("Healthy")
""",
        "!has(spec.claim) || (!has(status.message) && (!has(status.claim) || status.claim == spec.claim))",
    ),
    backup.SCHEDULE: Check(
        """\
if status.observedGeneration ~= obj.metadata.generation then return unseen end
if obj.spec.suspend then return say("Suspended", status.message) end
if status.message or not status.nextScheduleTime then return say("Progressing", status.message) end
return say("Healthy", "The next backup is at " .. status.nextScheduleTime .. ".")
""",
        f"{OBSERVED} && ((has(spec.suspend) && spec.suspend)"
        " || (!has(status.message) && has(status.nextScheduleTime)))",
    ),
    pilot.KIND: Check(
        """\
if status.observedGeneration ~= obj.metadata.generation then return unseen end
if status.failing then return say("Degraded", status.message) end
return say(status.healthy and "Healthy" or "Progressing", status.message)
""",
        f"{OBSERVED} && has(status.healthy) && status.healthy",
        f"{OBSERVED} && has(status.failing) && status.failing",
    ),
}


def files(definitions: Sequence[Definition]) -> dict[str, str]:
    """Return the text of the patches for Argo CD and Flux, by path."""
    checks = {definition.kind.name: CHECKS.get(definition.kind, CLUSTER) for definition in definitions}
    scripts = {
        f"resource.customizations.health.{GROUP}_{kind}": PRELUDE + check.lua
        for kind, check in checks.items()
    }
    expressions = [
        {"apiVersion": API_VERSION, "kind": kind, "inProgress": DELETING, "current": check.current}
        | ({"failed": check.failed} if check.failed else {})
        for kind, check in checks.items()
    ]
    argo = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": scripts}
    flux = {
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": "databases"},
        "spec": {"wait": True, "healthCheckExprs": expressions},
    }
    return {
        "gitops/argocd.yaml": f"# {NOTICE}\n# A patch for Argo CD's ConfigMap.\n{as_yaml(argo)}",
        "gitops/flux.yaml": f"# {NOTICE}\n# A patch for a Flux Kustomization.\n{as_yaml(flux)}",
    }
