"""What a new cluster starts on, and what one that exists keeps."""

import pytest
from msgspec.structs import replace

from pilotage.api import mysql
from pilotage.cluster.view import Identity, View
from pilotage.engines.mysql.operator import resources, upgrade
from pilotage.install import crds
from tests.engines.mysql.operator.scene import cluster, decided, scene


def chosen(ran, wanted, pinned=()):
    view = View(cluster=cluster(version=wanted), identity=Identity("id", ran), pinned=pinned)
    number, held = upgrade.version(view)
    return held.message if held else number


def test_a_new_cluster_starts_on_the_pinned_patch_or_the_installations():
    assert [chosen("", series) for series in ("8.4", "9.7")] == ["8.4.13", "9.7.4"]
    assert [chosen("", series, ("8.4.2",)) for series in ("8.4", "9.7")] == ["8.4.2", "9.7.4"]


def test_a_new_pin_restarts_nothing():
    assert chosen("8.4.2", "8.4", ("8.4.11",)) == "8.4.2"
    assert decided(replace(scene(), pinned=("8.4.11",))) == decided(scene()) == "Done"


@pytest.mark.parametrize(
    ("ran", "wanted"),
    [("8.4.2", "9.6.0"), ("8.4.2", "9.7.4"), ("9.6.0", "9.7.0"), ("9.7.2", "26.7.0"), ("26.7.0", "26.10.0")],
)
def test_upgrades_that_mysqld_accepts(ran, wanted):
    assert chosen(ran, wanted) == wanted


@pytest.mark.parametrize("ran", ["8.4.13", "9.6.0"])
def test_dated_releases_are_reached_through_9_7(ran):
    assert chosen(ran, "26.7.0") == f"26.7.0 is held: upgrade from {ran} to 9.7 first."


@pytest.mark.parametrize(
    ("created_since", "tls", "required"),
    [
        (True, {}, True),
        (True, {"required": False}, False),
        (False, {}, False),
        (False, {"required": True}, True),
    ],
)
def test_only_new_clusters_require_tls_by_default(created_since, tls, required):
    view = View(cluster=cluster(tls=tls), identity=Identity("id", tls_by_default=created_since))
    assert ("require_secure_transport" in resources.wanted_settings(view)) == required


def test_the_api_server_fills_in_no_tls_default():
    """It would do so for a cluster that exists, as soon as its owner replaces the spec."""
    tls = crds.schema(mysql.DEFINITION)["properties"]["spec"]["properties"]["tls"]
    assert "default" not in tls["properties"]["required"]
