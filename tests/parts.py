"""Which end-to-end files each command runs."""

from pathlib import Path

E2E = Path(__file__).parent / "e2e"
# What a plain `./dev test` runs on the lab. `--ci` runs the other files.
QUICK = ("cluster", "failover", "import", "lab", "manual")
# Tests from files that are marked `long`, which `--ci` runs all the same, so that every feature runs at least once.
# Each is the start of a test's name, by file.
CI_SAMPLES = {
    "backup": ("test_the_second_before_a_drop",),
    "cassandra_backup": ("test_one_node_is_restored_by_name_on_5_0[5.0]",),
    "cli_verbs": ("test_connect", "test_switchover", "test_an_interrupted_drill"),
    "following": ("test_a_plain_mysqld_is_followed",),
    "full_disk": ("test_a_lone_mysql",),
    "helm": ("test_helm_adopts",),
    "search": ("test_a_shrink_moves_the_only_copies_first_though_the_operator_is_killed[OpenSearch]",),
    "search_backup": (
        "test_one_node_does_what_its_source_did_though_an_earlier_backup_was_damaged[OpenSearch]",
    ),
    "search_recover": ("test_the_last_master_is_forced_and_the_data_node_brings_every_document[OpenSearch]",),
    "search_sign_on": ("test_a_user_of_the_directory_may_do_what_its_group_is_mapped_to[Elasticsearch]",),
    "site_access": ("test_a_site_refuses_its_hub",),
    "services": ("test_options_are_applied",),
    "sites": ("test_every_other_kind_is_copied", "test_a_site_joins_and_leaves"),
    "sites_mysql": ("test_the_writable_site_moves",),
    "trouble": ("test_a_quota_is_named",),
}
# What `--context` runs on any cluster. These need only its API. Each is the start of a test's name, by file.
ANY_CLUSTER = {
    "cli_admission": ("test_",),
    "cli_verbs": (
        "test_connect",
        "test_switchover",
        "test_a_drill_loses_nothing_and_cleans_up[crash]",
        "test_a_drill_loses_nothing_and_cleans_up[delete-pod]",
        "test_a_drill_loses_nothing_and_cleans_up[switchover]",
    ),
    "examples": ("test_",),
    "manual": ("test_the_api_server_takes",),
}
# What `--routed` adds. These connect to pods' and Services' addresses, and resolve names such as x.ns.svc.
ROUTED = {
    "cassandra": ("test_the_example_serves", "test_a_user_has_its_grants", "test_status_shows"),
    "cluster": (
        "test_an_application_needs",
        "test_a_pilot_reaches",
        "test_a_deleted_",
        "test_a_missing_password",
        "test_tls_can_be_required",
        "test_a_setting_that_pilotage_owns",
        "test_a_paused_cluster",
    ),
    "failover": ("test_another_member_takes_over[delete_pod]", "test_the_demote_annotation"),
    "search": ("test_the_example_serves", "test_a_user_has_its_grants"),
}
# For `--part`. The part "unit" is all that is not in tests/e2e.
PARTS = {
    "mysql-failover": (
        "failover",
        "elections",
        "traps",
        "repair",
        "blame_and_rescue",
        "cli_verbs",
        "switchover",
    ),
    "mysql-users": ("accounts", "import", "events", "settings", "binlog_readers", "following"),
    "mysql-changes": ("cluster", "change", "sweep", "major_upgrade", "maintenance"),
    "mysql-backups": (
        "backup",
        "backup_archive",
        "backup_partial",
        "backup_proven",
        "backup_stores",
        "backup_trouble",
    ),
    "search": (
        "search",
        "search_backup",
        "search_change",
        "search_cli",
        "search_placement",
        "search_recover",
        "search_remote",
        "search_roll",
        "search_shrink",
        "search_sign_on",
        "search_stores",
    ),
    "cassandra": (
        "cassandra",
        "cassandra_backup",
        "cassandra_external",
        "cassandra_stock",
        "cassandra_topology",
        "cassandra_upkeep",
    ),
    "federation": ("sites", "sites_mysql", "sites_pooled"),
    "operations": (
        "rotation",
        "secrecy",
        "monitoring",
        "trouble",
        "full_disk",
        "growth",
        "any_user",
        "namespace",
        "services",
        "site_access",
    ),
    "install": ("lab", "manual", "examples", "cli_admission", "diff", "gitops", "helm", "lifecycle"),
    "upgrades": ("upgrade", "upgrade_pooled", "accounts_upgrade"),
    "soak": ("soak",),
    "large": ("large",),
}
NAMES = ("unit", *PARTS)


def subject(path):
    """Return the name by which an end-to-end file is listed here, or None for any other file."""
    return path.stem.removeprefix("test_") if E2E in path.parents else None


def is_ci_sample(path, name):
    return name.startswith(CI_SAMPLES.get(subject(path), ()))


def runs_elsewhere(path, name, routed):
    """Whether a test can run on another cluster than the lab."""
    lists = (ANY_CLUSTER, ROUTED) if routed else (ANY_CLUSTER,)
    return any(name.startswith(listed.get(subject(path), ())) for listed in lists)


def adds_sites(path):
    """Whether a file's tests start more Kubernetes clusters, which stay until the lab ends and slow what follows."""
    return subject(path) in PARTS["federation"]


def group(path):
    """Return the name of the tests that one process must run in turn: a file's, or all that share the lab."""
    return "lab" if subject(path) else f"{path.parent.name}.{path.stem}"


def contains(part, path):
    return subject(path) is None if part == "unit" else subject(path) in PARTS[part]
