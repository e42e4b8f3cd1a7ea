"""Which MySQLCluster specs are accepted, and which field a refusal names."""

import pytest

from pilotage.engines.mysql.operator.validation import predicted_problems, problems
from tests.engines.mysql.operator.scene import cluster

PRIVILEGE = "spec.users[0].grants[0].privileges[0]"


def granting(privilege, database="*"):
    return {"users": [{"name": "app", "grants": [{"database": database, "privileges": [privilege]}]}]}


@pytest.mark.parametrize(
    "spec",
    [
        {"cluster_name": "x" * 46},
        {
            "databases": [{"name": "a`b'%é"}],
            "users": [{"name": "o'Brien`%"}, {"name": "é", "secretName": "e"}],
        },
        granting("all  privileges", "app"),
        granting("BACKUP_ADMIN"),
        granting("select", "mysql"),
    ],
)
def test_accepted(spec):
    assert problems(cluster(**spec)) == []


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"cluster_name": "x" * 47}, "metadata.name"),
        ({"cluster_name": "a.b"}, "metadata.name"),
        ({"version": "8.0.40"}, "spec.version"),
        ({"version": "9.9"}, "spec.version"),
        ({"port": 9443}, "spec.port"),
        ({"failover": {"timeout": "900ms"}}, "spec.failover.timeout"),
        ({"storage": {"size": "10"}}, "spec.storage.size"),
        ({"config": {"sync_binlog": 0}}, "spec.config.sync_binlog"),
        ({"resources": {"limits": {"ram": 1}}}, "spec.resources.limits.ram"),
        ({"tls": {"extraNames": ["a b"]}}, "spec.tls.extraNames[0]"),
        ({"podTemplate": {"spec": {"hostname": "a"}}}, "spec.podTemplate.spec.hostname"),
        *(
            ({"databases": [{"name": name}]}, "spec.databases[0].name")
            for name in ("MySQL", "a\nb", "a ", "😀")
        ),
        *(
            ({"users": [{"name": name}]}, "spec.users[0].name")
            for name in ("Root", "admin", "pilotage_a", "é")
        ),
        ({"users": [{"name": "a_b"}, {"name": "A-B"}]}, "spec.users[1].name"),
        ({"users": [{"name": "a", "secretName": "x-mysql-identity"}]}, "spec.users[0].name"),
        (
            {"users": [{"name": "a", "secretName": "s", "passwordSecret": {"name": "s"}}]},
            "spec.users[0].name",
        ),
        *(
            (granting(privilege), PRIVILEGE)
            for privilege in ("super", "All Privileges", " Connection_Admin", "SELECT, SUPER")
        ),
        (granting("UPDATE", "mysql"), PRIVILEGE),
        (granting("PROCESS", "app"), PRIVILEGE),
    ],
)
def test_refused_by_field(spec, field):
    assert [problem.field for problem in problems(cluster(**spec))] == [field]


def test_check_names_a_memory_limit_that_is_too_small_and_the_operator_lets_it_run():
    small = cluster(resources={"limits": {"memory": "512Mi"}})
    assert [str(problem) for problem in predicted_problems(small)] == [
        "spec.resources.limits.memory: 512Mi is too small: give at least 768Mi"
    ]
    assert problems(small) == []
