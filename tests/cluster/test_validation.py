"""The checks of the fields that every cluster has."""

import msgspec
import pytest

from pilotage.api.cluster import PodTemplate, Resources, Tls
from pilotage.cluster import validation


def fields(problems):
    return [problem.field for problem in problems]


@pytest.mark.parametrize(
    ("spec", "refused"),
    [
        ({"nodeSelector": {"a": "b"}, "containers": [{"name": "db"}, {"name": "s", "image": "s"}]}, []),
        ({"affinity": None}, []),
        ({"nodeSelecter": {}}, ["spec.nodeSelecter"]),
        ({"tolerations": [{"tolerationSeconds": "5"}]}, ["spec.tolerations[0].tolerationSeconds"]),
        ({"serviceAccountName": "admin"}, ["spec.serviceAccountName"]),
        ({"containers": None}, ["spec.containers"]),
        ({"volumes": [{"emptyDir": {}}]}, ["spec.volumes"]),
        ({"containers": [{"name": "db", "command": ["sh"]}]}, ["spec.containers[0].command"]),
        ({"containers": [{"name": "bd"}]}, ["spec.containers[0]"]),
    ],
)
def test_pod_templates(spec, refused):
    assert fields(validation.pod_template((), PodTemplate(spec=spec), "db")) == refused


def test_our_labels_are_refused():
    template = msgspec.convert({"metadata": {"labels": {"pilotage.dev/role": "a", "team": "b"}}}, PodTemplate)
    assert fields(validation.pod_template((), template, "db")) == ["metadata.labels.pilotage.dev/role"]


@pytest.mark.parametrize(
    ("limits", "requests", "refused"),
    [
        ({"cpu": 1, "example.com/gpu": 1}, {"cpu": "900m", "memory": "1Gi"}, []),
        ({"memory": "1G"}, {"memory": "1Gi"}, ["requests.memory"]),
        ({"memory": "1GB"}, {}, ["limits.memory"]),
        ({"ram": "1Gi"}, {}, ["limits.ram"]),
    ],
)
def test_resources(limits, requests, refused):
    assert fields(validation.resources((), Resources(limits=limits, requests=requests))) == refused


def test_extra_names():
    tls = Tls(extra_names=("*.example.com", "::1", "a b", "é.example", "a.example\n"))
    assert [problem.path[-1] for problem in validation.tls(tls)] == [2, 3, 4]
