"""The operator's whole life under Helm, and the ways there and back, while clients write."""

import shutil
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from pilotage.api import mysql
from pilotage.install import crds, image, objects, policy
from pilotage.kube import kinds
from pilotage.lab import image_store, images, layout
from tests.e2e.harness import kube, processes
from tests.e2e.harness.kube import OPERATOR, until
from tests.e2e.harness.mysql import Cluster

pytestmark = pytest.mark.long
CHART = Path(__file__).parents[2] / "charts/pilotage"
CRD = crds.name(mysql.DEFINITION)
OUTDATED = "A description from an earlier chart."


def helm(*words, **options):
    return kube.run("helm", "-n", OPERATOR, *words, **options)


def deploy(verb, chart, reference, *settings):
    tag = f"--set-string=image.tag={reference.rpartition(':')[2]}"
    helm(
        verb, "pilotage", chart, tag, *(f"--set={setting}" for setting in settings), "--wait", "--timeout=5m"
    )
    until(
        lambda: [pod["spec"]["containers"][0]["image"] for pod in kube.operator_pods()] == [reference] * 2,
        "two",
    )


def leader():
    return kube.get(kinds.LEASE, OPERATOR, "pilotage")["spec"]["holderIdentity"]


def processes_of(shop):
    return {name: (uid, shop.pilot_process(name), shop.mysqld(name)) for name, uid in shop.pod_uids().items()}


def obeys(shop, connections):
    shop.change(config={"max_connections": connections}).wait_healthy()
    assert shop.variable(shop.primary, "max_connections") == connections


def described():
    return kube.get(objects.CRD, "", CRD)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"]


def earlier_chart(folder):
    chart = shutil.copytree(CHART, folder / "earlier")
    template = chart / "templates/crds/mysqlclusters.yaml"
    template.write_text(template.read_text().replace(mysql.DEFINITION.model.__doc__, OUTDATED))
    return chart


def live_under_helm(shop, first, second, folder):
    """From an operator that `pilotage install` made of the image `first`, to one that it makes of `second`."""
    before, epoch = processes_of(shop), shop.record.epoch
    guarded = f"networkPolicy.databaseNamespaces={{{shop.namespace}}}"
    with shop.ledger(pause=0.05) as ledger:
        try:
            for count in (2, 1):  # Which makes kubectl the manager of a field that the chart changes.
                kube.kubectl("-n", OPERATOR, "scale", "deployment/pilotage", f"--replicas={count}")
            kube.pilotage("uninstall", "--to-helm", "pilotage")
            deploy("install", earlier_chart(folder), first, f"namespaces={{{shop.namespace}}}")
            assert described() == OUTDATED
            for words in (["install", "--image", first], ["uninstall"]):
                refused = kube.pilotage(*words, check=False)
                assert refused.returncode == 1 and "the release pilotage" in refused.stderr
            obeys(shop, 301)

            deploy(
                "upgrade", CHART, second, guarded, "imagePullSecrets[0].name=a", "imagePullSecrets[1].name=b"
            )
            assert described() == mysql.DEFINITION.model.__doc__
            assert not kube.get(kinds.ROLE, shop.namespace, "pilotage-operator")
            assert kube.get(objects.NETWORK_POLICY, shop.namespace, "pilotage-databases")
            assert len({pod["spec"]["nodeName"] for pod in kube.operator_pods()}) == 2
            obeys(shop, 302)
            template = shop.get(kinds.STATEFUL_SET, shop.base)["spec"]["template"]["spec"]
            assert template["initContainers"][0]["image"] == second
            assert template["imagePullSecrets"] == [{"name": "a"}, {"name": "b"}]

            killed = leader()
            processes.send(
                until(lambda: processes.find("HOSTNAME", killed, "operator"), killed), signal.SIGKILL
            )
            kube.delete(kinds.POD, OPERATOR, killed, gracePeriodSeconds=0)
            obeys(shop, 303)
            assert leader() not in ("", killed)

            helm("uninstall", "pilotage", "--wait")
            until(lambda: not kube.operator_pods(), "the operator to go")
            assert not kube.get(objects.CLUSTER_ROLE, "", "pilotage-operator")
            assert not kube.get(objects.NETWORK_POLICY, shop.namespace, "pilotage-databases")
            assert shop.resource and all(kube.get(*objects.identity(*obj)) for obj in policy.objects())
            ledger.wait_for_writes()

            deploy("install", CHART, second)
            obeys(shop, 304)
        finally:
            helm("uninstall", "pilotage", "--wait", "--ignore-not-found")
            kube.pilotage("install", "--image", second, "--replicas=1")
        obeys(shop, 305)
        assert "annotations" not in kube.get(objects.CRD, "", CRD)["metadata"]
    assert not ledger.errors
    assert (processes_of(shop), shop.record.epoch) == (before, epoch)
    return ledger


def test_helm_installs_upgrades_and_uninstalls_and_no_database_notices(namespace, tmp_path):
    own = kube.operator_pods()[0]["spec"]["containers"][0]["image"]
    built = image.build("earlier")
    for node in layout.FIRST.nodes:
        image_store.load(replace(built, config={**built.config, "Labels": {"release": "earlier"}}), node)
    try:
        kube.pilotage("install", "--image", built.name, "--replicas=1")
        live_under_helm(Cluster(namespace).apply().wait_healthy(), built.name, own, tmp_path)
    finally:
        kube.pilotage("install", "--image", own, "--replicas=1")


def test_helm_adopts_a_running_operator_and_gives_it_back():
    spec = kube.get(kinds.DEPLOYMENT, OPERATOR, "pilotage")["spec"]
    own = spec["template"]["spec"]["containers"][0]["image"]
    try:
        kube.pilotage("uninstall", "--to-helm", "adopted")
        helm(
            "install",
            "adopted",
            CHART,
            f"--set-string=image.tag={own.rpartition(':')[2]}",
            "--set=replicas=1",
            f"--set=mysqlVersions={{{images.MYSQL_VERSION}}}",
        )
        assert kube.get(kinds.DEPLOYMENT, OPERATOR, "pilotage")["spec"] == spec
        assert "the release adopted" in kube.pilotage("uninstall", check=False).stderr
    finally:
        helm("uninstall", "adopted", "--ignore-not-found")
        kube.pilotage("install", "--image", own, "--replicas=1")
    until(lambda: [pod["metadata"]["name"] for pod in kube.operator_pods()] == [leader()], "the lead")
    found = kube.get(objects.CRD, "", CRD)["metadata"]
    assert "helm" not in {entry["manager"] for entry in found["managedFields"]}
