"""Accounts that the last release let keep every privilege, in the three ways that they reach today's pilot."""

import pytest

from tests.e2e.harness import upgrade
from tests.e2e.harness.backups import Vault
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, ask
from tests.e2e.test_accounts import APP, assert_confined, login_of, works

pytestmark = pytest.mark.long
WIDE = {"name": "wide", "grants": [{"database": "*", "privileges": ["INSERT", "UPDATE", "RELOAD"]}]}
SETUP = (
    "CREATE TABLE shop.t (id SERIAL PRIMARY KEY)",
    "CREATE USER dba IDENTIFIED BY 'by-hand'",
    "GRANT ALL ON *.* TO dba",
    "CREATE DEFINER=root@localhost VIEW shop.v AS SELECT id FROM shop.t",
)


def assert_safe_and_working(cluster):
    for login in (cluster.login("admin"), cluster.login("user-wide"), login_of(cluster, "dba")):
        with login.connect() as connection:
            ask(connection, "INSERT INTO shop.t VALUES ()")
            assert_confined(connection)
    assert works(cluster.login(), "SELECT * FROM v")


def test_accounts_are_confined_after_a_restore_a_promotion_and_a_roll(namespace):
    vault, shop = Vault().open_in(namespace), Cluster(namespace)
    with upgrade.released_operator():
        # With two, a released primary can win its own handover, if it is slow to end semi-sync.
        shop.apply(replicas=3, users=[APP, WIDE]).wait_healthy()
        for statement in SETUP:
            shop.query(shop.primary, statement)
        assert works(shop.login("admin"), "SET sql_log_bin=0")
        assert not works(shop.login(), "SELECT * FROM v")
    upgrade.wait_until_taken_over(shop)
    reader = {"name": "reader", "grants": [{"database": "shop", "table": "t", "privileges": ["SELECT"]}]}
    shop.change(users=[APP, WIDE, reader]).wait_healthy()
    assert shop.query(shop.primary, "SHOW GRANTS FOR reader") == [("GRANT USAGE ON *.* TO `reader`@`%`",)]

    vault.back_up(shop, "old")
    secret = f"{shop.base}-admin"
    source = {"host": f"{shop.base}-primary", "credentialsSecret": secret, "caSecret": secret}
    restored = Cluster(namespace, "restored").apply(replicas=1, users=[APP, WIDE], fromBackup={"name": "old"})
    follower = Cluster(namespace, "follower").apply(replicas=1, users=[APP, WIDE], replicaOf=source)
    assert_safe_and_working(restored.wait_healthy())
    until(
        lambda: follower.condition("Healthy").get("status") == "True", lambda: follower.condition("Healthy")
    )
    follower.pilotage("promote", "follower")
    assert_safe_and_working(follower.wait_healthy())

    old = shop.primary
    for name in shop.replicas:
        upgrade.renew(shop, name)
    shop.pilotage("switchover", "shop")
    assert upgrade.released_members(shop.wait_healthy()) == {old}
    assert_safe_and_working(shop)
    assert works(shop.login("user-reader"), "SELECT * FROM t")
    shop.assert_members_agree()
