"""Which end-to-end files each command runs."""

from pathlib import Path

E2E = Path(__file__).parent / "e2e"
# What a plain `./dev test` runs on the lab. `--ci` runs the other files.
QUICK = ("cluster", "failover", "import", "lab", "manual")
# For `--part`. The part "unit" is all that is not in tests/e2e.
PARTS = {
    "mysql-failover": ("failover", "elections", "traps", "repair", "blame_and_rescue", "cli_verbs"),
    "mysql-users": ("accounts", "import", "events", "settings", "binlog_readers", "following"),
    "mysql-changes": ("cluster", "change", "sweep", "major_upgrade"),
    "mysql-backups": ("backup", "backup_archive", "backup_trouble"),
    "search": (
        "search",
        "search_backup",
        "search_change",
        "search_cli",
        "search_remote",
        "search_roll",
        "search_shrink",
    ),
    "cassandra": (
        "cassandra",
        "cassandra_backup",
        "cassandra_external",
        "cassandra_topology",
        "cassandra_upkeep",
    ),
    "federation": ("sites", "sites_mysql", "sites_pooled"),
    "operations": ("rotation", "secrecy", "monitoring", "trouble", "full_disk"),
    "install": ("lab", "manual", "cli_admission", "gitops", "helm", "lifecycle"),
    "upgrades": ("upgrade", "upgrade_pooled", "accounts_upgrade"),
    "soak": ("soak",),
}
NAMES = ("unit", *PARTS)


def subject(path):
    """Return the name by which an end-to-end file is listed here, or None for any other file."""
    return path.stem.removeprefix("test_") if E2E in path.parents else None


def contains(part, path):
    return subject(path) is None if part == "unit" else subject(path) in PARTS[part]
