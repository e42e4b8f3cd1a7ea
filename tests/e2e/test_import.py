"""`pilotage import`, with a default mysqldump of a server that has GTIDs."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest
import zstandard

from tests.e2e.harness import faults
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import ask

DUMP = Path(__file__).parents[1] / "engines/mysql/dump/library.sql"
SOURCE = "11111111-2222-3333-4444-555555555555"
WORDS = "x';\nSET @@SESSION.SQL_LOG_BIN= 0;\nSET @@GLOBAL.GTID_PURGED='a'; -- ENGINE=MyISAM"
BOOKS = [(1, "Kidnapped", b"\0'\\;\n\r\x1a\xff\x80\"/*"), (2, "雪国 🙂", None), (3, WORDS, None)]


def load(shop, text, *words):
    return shop.pilotage("import", "shop", "-f", "-", *words, stdin=text, check=False)


def assert_library_works(shop):
    with shop.login().connect() as app:
        assert ask(app, "SELECT * FROM shop.books") == BOOKS
        assert ask(app, "SELECT * FROM shop.titles") == [book[:2] for book in BOOKS]
        assert ask(app, "SELECT DISTINCT * FROM shop.lent") == [("Kidnapped",)]
        assert ask(app, "SELECT shop.words()") == [("\nSET @@SESSION.SQL_LOG_BIN= 0;\n",)]
        assert ask(app, "CALL shop.folder()") == [("C:\\",)]
        ask(app, "INSERT INTO shop.loans (book) VALUES (1)")
        assert ask(app, "SELECT note FROM shop.loans WHERE id = LAST_INSERT_ID()") == [("stamped",)]


def test_a_default_dump_outlives_its_primary_and_an_import_in_that_crash_fails(shop, tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(DUMP.read_bytes()))
    done = shop.pilotage("import", "shop", "-f", tmp_path / "a.gz", "--database", "shop", "-ojson")
    result = json.loads(done.stdout)
    assert (result["complete"], result["seeded"]) == (True, False)
    assert result["gtids"].startswith(SOURCE)
    assert "InnoDB replaces MyISAM, which is not crash-safe, in: shop.loans." in result["notes"]
    assert (
        "app@% replaces the definer app@localhost, which is not here, of: function shop.words."
        in result["notes"]
    )
    assert (
        "admin replaces the definer clerk@localhost, which is not here, of: view shop.lent."
        in result["notes"]
    )
    assert_library_works(shop)

    (tmp_path / "b.zst").write_bytes(zstandard.compress(b"DO 1;\nDO SLEEP(600);\nDROP TABLE shop.books;\n"))
    argv = [
        sys.executable,
        "-m",
        "pilotage",
        "-n",
        shop.namespace,
        "import",
        "shop",
        "-f",
        tmp_path / "b.zst",
    ]
    primary, epoch = shop.primary, shop.record.epoch
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as slow:
        try:
            sleeping = "SELECT 1 FROM information_schema.PROCESSLIST WHERE INFO = 'DO SLEEP(600)'"
            until(lambda: shop.query(primary, sleeping), "the import to begin")
            with faults.crash(shop, primary):
                shop.wait_for_election(epoch)
            said = slow.communicate(timeout=60)[1]
        finally:
            slow.kill()
    assert slow.returncode == 1
    assert "Line 2: error 2013" in said
    assert_library_works(shop.wait_healthy())
    shop.assert_members_agree()
    assert not any(SOURCE in str(shop.executed(name)) for name in shop.pods())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "DO 1;\n\nINSERT INTO missing VALUES (1);",
            "Line 3: error 1146: Table 'other.missing' doesn't exist.",
        ),
        ("-- MySQL dump 10.13  Distrib 8.4.2\nDO 1;\n", "cut short"),
        ("CREATE TABLE t (a INT);\nBEGIN; INSERT INTO t VALUES (1);", "ends inside a transaction"),
        (
            "CREATE TABLE u (a INT);\nCREATE DEFINER=app VIEW v AS SELECT a FROM u;",
            "Line 2: the file is loaded, but the view other.v cannot be used",
        ),
        (
            "CREATE TABLE w (a INT); CREATE DEFINER=app TRIGGER x BEFORE INSERT ON w FOR EACH ROW DO 1;",
            "its definer app@% has no privilege on other",
        ),
    ],
)
def test_a_failure_names_its_cause(shop, text, cause):
    done = load(shop, text, "--database", "other")
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


def test_a_dump_that_is_piped_into_connect_is_refused_and_the_command_ends(shop):
    rest = "DO 1;\n" * 2**20  # Far more than the pipes on its way hold.
    done = shop.pilotage(
        "connect", "shop", "--", "shop", stdin=DUMP.read_text(errors="replace") + rest, check=False
    )
    assert done.returncode == 1
    assert "ERROR 1227" in done.stderr and "pilotage import" in done.stderr
    assert (
        shop.pilotage("connect", "shop", "--superuser", stdin=f"DO missing;\n{rest}", check=False).returncode
        == 1
    )


def test_the_schema_mysql_is_left_alone_and_a_long_row_arrives_whole(shop):
    accounts = "SELECT User, Host FROM mysql.user"
    before = shop.query(shop.primary, accounts)
    text = f"""USE `mysql`; DROP TABLE IF EXISTS `user`; DELETE FROM user; /*! FLUSH PRIVILEGES */;
        CREATE DATABASE wide; USE wide; CREATE TABLE t (a LONGBLOB); INSERT INTO t VALUES ('{"a;" * 2**23}');
        CREATE DEFINER=pilotage_pilot VIEW v AS SELECT a = REPEAT('a;', {2**23}) FROM t;"""
    done = load(shop, text)
    assert done.returncode == 0, done.stderr
    assert "admin replaces the definer pilotage_pilot@%, which is reserved" in done.stderr
    assert shop.query(shop.primary, accounts) == before
    assert shop.query(shop.primary, "SELECT * FROM wide.v") == [(1,)]
