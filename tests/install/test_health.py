"""The health checks, on statuses that the operator's own code makes."""

from pathlib import Path

import pytest

import pilotage
from pilotage.cli import engines
from pilotage.cli.check import review
from pilotage.controller.conditions import conditions, ready
from pilotage.controller.result import Done, Wait
from pilotage.install.generate import health
from tests.e2e.harness import gitops

JUDGED = [*(definition.kind.name for definition in engines.DEFINITIONS), "FederatedResource"]
NOW = "2030-01-01T00:00:00Z"


def resource(kind, said, **spec):
    return {"kind": kind, "metadata": {"name": "x", "generation": 2}, "spec": spec, "status": said}


def judged(why):
    return {
        "observedGeneration": 2,
        "conditions": [ready((), 2, NOW, None), *conditions((), 2, NOW, why)],
    }


SEEN = {"observedGeneration": 2}
FOLLOWING = [
    *((kind, judged(Done()), {}, "Healthy") for kind in JUDGED),
    *((kind, judged(Wait("Rolling", "A member restarts.")), {}, "Progressing") for kind in JUDGED),
    *((kind, judged(Wait("InvalidSpec", "A typo.")), {}, "Degraded") for kind in JUDGED),
    ("MySQLCluster", judged(Wait("SecretUnusable", "It is missing.")), {}, "Progressing"),
    ("MySQLCluster", judged(Wait("Paused", "")), {}, "Suspended"),
    ("MySQLCluster", judged(Wait("Stopped", "")), {}, "Suspended"),
    ("Site", {"conditions": [ready((), 2, NOW, None)]}, {}, "Healthy"),
    (
        "Site",
        {"conditions": [ready((), 2, NOW, Wait("SiteUnreachable", "No answer."))]},
        {},
        "Progressing",
    ),
    ("BackupSchedule", SEEN | {"nextScheduleTime": NOW}, {"suspend": False}, "Healthy"),
    ("BackupSchedule", SEEN | {"nextScheduleTime": NOW, "message": "x is Failed"}, {}, "Progressing"),
    ("BackupSchedule", SEEN | {"message": "There is no cluster."}, {}, "Progressing"),
    ("BackupSchedule", SEEN | {"message": "It is suspended."}, {"suspend": True}, "Suspended"),
    ("Pilot", SEEN | {"healthy": True}, {}, "Healthy"),
    ("Pilot", SEEN | {"healthy": False, "failing": False}, {}, "Progressing"),
    ("Pilot", SEEN | {"failing": True}, {}, "Degraded"),
]
PHASES = {"Pending": "Progressing", "Running": "Progressing", "Succeeded": "Healthy", "Failed": "Degraded"}
OTHERS = [
    *(
        (kind, {"phase": phase}, {}, word)
        for kind in ("DatabaseBackup", "DatabaseOperation")
        for phase, word in PHASES.items()
    ),
    ("DatabaseBackup", {"phase": "Expiring"}, {}, "Healthy"),
    ("BackupStore", {}, {"url": "s3://b"}, "Healthy"),
    ("BackupStore", {"message": "Of the claim that it had."}, {"url": "s3://b"}, "Healthy"),
    ("BackupStore", {}, {"claim": "a"}, "Healthy"),
    ("BackupStore", {"claim": "a"}, {"claim": "a"}, "Healthy"),
    ("BackupStore", {"claim": "a"}, {"claim": "b"}, "Progressing"),
    ("BackupStore", {"message": "The claim a does not exist."}, {"claim": "a"}, "Progressing"),
]


@pytest.mark.parametrize(("kind", "said", "spec", "word"), FOLLOWING + OTHERS)
def test_argo_and_flux_agree_and_wait_for_a_deletion(kind, said, spec, word):
    body = resource(kind, said, **spec)
    assert gitops.health(body) == word
    body["metadata"]["deletionTimestamp"] = NOW
    assert gitops.health(body) == "Progressing"


@pytest.mark.parametrize(("kind", "said", "spec", "word"), FOLLOWING)
def test_a_status_of_an_earlier_spec_says_nothing(kind, said, spec, word):
    body = resource(kind, said, **spec)
    body["metadata"]["generation"] = 3
    assert gitops.health(body) == "Progressing"


@pytest.mark.parametrize("kind", sorted(review.DEFINITIONS.keys() - {"BackupStore"}))
def test_every_new_resource_is_progressing(kind):
    assert gitops.health(resource(kind, {})) == "Progressing"


def test_argo_shows_what_is_awaited():
    assert (
        gitops.argo(resource("MySQLCluster", judged(Wait("Rolling", "x-0 restarts."))))[1] == "x-0 restarts."
    )


def test_the_reasons_are_ones_that_the_operator_gives():
    sources = (path for path in Path(pilotage.__file__).parent.rglob("*.py") if "install" not in path.parts)
    text = "".join(path.read_text() for path in sources)
    assert [reason for reason in (*health.STUCK, *health.AT_REST) if f'"{reason}"' not in text] == []
