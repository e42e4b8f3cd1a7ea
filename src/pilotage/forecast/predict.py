"""Forecasts an edit: what the operator does with the new spec, and how much of that it would do anyway."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pilotage.api import backup
from pilotage.api.cluster import Cluster
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Kind
from pilotage.backup.controller.policy import BackupEngine
from pilotage.cluster.resources.workload import Platform
from pilotage.cluster.view import Key
from pilotage.forecast.dry_run import NOTHING_APPLIES, Course, DryRun
from pilotage.forecast.effects import Effect, Hold, Type
from pilotage.forecast.servers import Servers
from pilotage.forecast.snapshot import Snapshot
from pilotage.kube import kinds
from pilotage.kube.client import Kube


class Forecast(Struct, frozen=True, kw_only=True):
    """What would follow from an edit."""

    effects: tuple[Effect, ...] = ()  # In the order in which they happen.
    cancelled: tuple[Effect, ...] = ()  # What is pending now, and would no longer happen.
    waits: tuple[Hold, ...] = ()  # What puts effects off. An effect names its wait in `after`.
    held: Hold | None = None  # Why the cluster would end short of its spec.
    notes: tuple[str, ...] = ()


async def predict(
    kube: Kube,
    engine: BackupEngine[Any],
    new_servers: Callable[[], Servers],
    platform: Platform,
    live: Json | None,
    edited: Json,
    more: Sequence[tuple[Kind, Json]] = (),
) -> Forecast:
    """Return the forecast for a cluster whose resource goes from `live` to `edited`. `kube` is only read.

    `more` are objects that are applied together with it, such as a Secret that it names.
    """
    key = Key(engine.name, edited["metadata"]["namespace"], edited["metadata"]["name"])
    old, new = _decoded(engine, live), _decoded(engine, edited)
    snapshot = Snapshot(kube, engine, key, [cluster for cluster in (old, new) if cluster])
    await snapshot.read(old)
    for kind, body in more:
        if kind == backup.STORE:
            snapshot.expect_secret(body)
    course = await DryRun(engine, new_servers(), platform, snapshot, edited, more).run()
    if not live:
        anyway = Course()
    elif live["spec"] == edited["spec"] and not more:
        anyway = course
    else:
        anyway = await DryRun(engine, new_servers(), platform, snapshot, live).run()
    applies = not course.held or course.held.reason not in NOTHING_APPLIES
    users = list(_user_effects(anyway, course)) if applies and anyway.users else []
    notes = [*course.notes, *_remarks(snapshot, old, new), course.remark, *snapshot.notes]
    return Forecast(
        effects=(*users, *_marked(course.effects, anyway.effects)),
        cancelled=tuple(effect for effect in _marked(anyway.effects, course.effects) if not effect.pending),
        waits=tuple(replace(wait, pending=wait in anyway.waits) for wait in course.waits),
        held=replace(course.held, pending=course.held == anyway.held) if course.held else None,
        notes=tuple(dict.fromkeys(filter(None, notes))),
    )


def _decoded(engine: BackupEngine[Any], body: Json | None) -> Cluster | None:
    """Return a resource as its model. One that cannot be read is left for the reconciler to report."""
    try:
        return msgspec.convert(body, engine.definition.model) if body else None
    except msgspec.ValidationError:
        return None


def _marked(effects: Sequence[Effect], others: Sequence[Effect]) -> Iterator[Effect]:
    """Yield the effects, with `pending` set on those that have a counterpart among the others."""
    unmatched = Counter((other.type, other.subject) for other in others)
    for effect in effects:
        yield replace(effect, pending=unmatched[effect.type, effect.subject] > 0)
        unmatched[effect.type, effect.subject] -= 1


def _user_effects(anyway: Course, course: Course) -> Iterator[Effect]:
    """Yield what becomes of the accounts and their Secrets, which the operator changes with no action."""
    if not course.users:  # It now follows another server, and its accounts are that one's.
        return
    after = Reason.PAUSED if any(wait.reason == Reason.PAUSED for wait in course.waits) else ""
    old, new = ({user.username: user.secret for user in run.users} for run in (anyway, course))
    for name, secret in new.items():
        if secret not in course.secrets:  # The hold says why.
            continue
        if name not in old:
            yield Effect(
                Type.ADD_USER, name, f"Creating the user {name}, with the Secret {secret}.", after=after
            )
        elif secret != old[name]:
            message = (
                f"Deleting the Secret {old[name]} of {name} for {secret}. A generated password is made anew."
            )
            yield Effect(Type.MOVE_SECRET, name, message, irreversible=True, after=after)
    for name, secret in old.items():
        if name not in new:
            message = f"Dropping the user {name}, and deleting the Secret {secret}."
            yield Effect(Type.DROP_USER, name, message, irreversible=True, after=after)


def _remarks(snapshot: Snapshot, old: Cluster | None, new: Cluster | None) -> Iterator[str]:
    if not old and (
        claims := [body["metadata"]["name"] for kind, body in snapshot.objects if kind == kinds.CLAIM]
    ):
        yield f"An earlier cluster of this name has retained {', '.join(claims)}, so this one is not empty."
    if new and new.spec.deletion_policy == "Delete" and not (old and old.spec.deletion_policy == "Delete"):
        yield "With deletionPolicy: Delete, deleting the resource will delete its volumes."
    healthy = old.status.condition("Healthy") if old else None
    if healthy and healthy.status != "True" and healthy.reason not in (Reason.PAUSED, Reason.STOPPED):
        yield f"The cluster is not Healthy now ({healthy.reason}). Members that are not stuck are taken to recover."
