"""Which statements of a dump are run, changed, left out or refused."""

import pytest

from pilotage.engines.mysql.dump import rules
from pilotage.engines.mysql.dump.rules import Account, Notes, Rules
from pilotage.engines.mysql.dump.statements import Dialect, Splitter
from pilotage.errors import Refusal

A, B = "11111111-2222-3333-4444-555555555555", "aaaaaaaa-2222-3333-4444-555555555555"


def steps(text, database=""):
    dump_rules = Rules(database, Notes())
    return [dump_rules.apply(statement, Dialect()) for statement in Splitter([text.encode() + b";"], 2**20)]


def sent(text, database=""):
    return [step.text.decode() for step in steps(text, database) if step.text]


@pytest.mark.parametrize(
    "text",
    [
        "SET @MYSQLDUMP_TEMP_LOG_BIN = @@SESSION.SQL_LOG_BIN",
        "SET @@SESSION.SQL_LOG_BIN= 0",
        "SET @@SESSION.SQL_LOG_BIN = @MYSQLDUMP_TEMP_LOG_BIN",
        "/*!32316 set /* it */ session `sql_log_bin` := OFF */",
        "/*!50606 SET GLOBAL INNODB_STATS_AUTO_RECALC=OFF */",
        "CHANGE MASTER TO MASTER_LOG_FILE='binlog.000001', MASTER_LOG_POS=4",
        "STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_LOG_POS=4; START SLAVE",
        "/*! FLUSH PRIVILEGES */",
        "/*!40000 DROP DATABASE IF EXISTS `mysql`*/",
        "INSERT IGNORE INTO `mysql` . `user` VALUES (1)",
        "UPDATE mysql.user SET Super_priv = 'Y'",
        "DELETE FROM mysql.db",
        "DROP USER root@localhost; DROP USER 'admin'@'%'; CREATE USER `mysql.sys`@`localhost` ACCOUNT LOCK",
        "GRANT SELECT, INSERT ON *.* TO pilotage_pilot WITH GRANT OPTION",
        "TRUNCATE TABLE mysql.db",
    ],
)
def test_statements_that_would_change_the_server_are_left_out(text):
    assert sent(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "INSERT INTO t VALUES ('a;\nSET @@SESSION.SQL_LOG_BIN= 0;\nSET @@GLOBAL.GTID_PURGED=\\'x\\';')",
        "INSERT INTO t VALUES ('" + "mysql.user " * 999 + "')",
        "SET @a = 'x, sql_log_bin=0', @b = IF(1, @@sql_log_bin=0, 2) /* , sql_log_bin=0 */",
        "SET @a = 'NO_AUTO_CREATE_USER'",
        "CREATE PROCEDURE p() SET sql_log_bin=0",
        "CREATE TABLE t (`engine` TEXT COMMENT 'ENGINE=MyISAM') ENGINE=InnoDB /* ENGINE=CSV */ ROW_FORMAT=COMPACT",
        "CREATE TABLE `mysql` (a INT)",
        "CREATE USER administrator IDENTIFIED BY 'admin'",
        "GRANT SELECT ON admin.* TO ann",
        "CREATE TABLE zones AS SELECT * FROM mysql.time_zone",
    ],
)
def test_the_same_words_elsewhere_stay(text):
    assert sent(text) == [text]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SET a=1, @@sql_log_bin=0, b=2", "SET a=1, @pilotage_unused=0, b=2"),
        ("/*!40101 SET a=1, SESSION sql_log_bin=0 */", "/*!40101 SET a=1, @pilotage_unused=0 */"),
        (
            "/*!50003 SET sql_mode = 'STRICT_TRANS_TABLES,NO_AUTO_CREATE_USER,NO_ZERO_DATE' */",
            "/*!50003 SET sql_mode = 'STRICT_TRANS_TABLES,NO_ZERO_DATE' */",
        ),
        ('SET @a=@@sql_mode, SQL_MODE="no_auto_create_user"', 'SET @a=@@sql_mode, SQL_MODE=""'),
        ("CREATE TABLE t (a INT) ENGINE=MyISAM ROW_FORMAT=FIXED", "CREATE TABLE t (a INT) ENGINE=InnoDB "),
        ("alter table t engine csv", "alter table t engine InnoDB"),
    ],
)
def test_statements_that_would_fail_here_are_rewritten(text, expected):
    assert sent(text) == [expected]


@pytest.mark.parametrize(
    "value", [f"/*!80000 '+'*/ '{A}:1-5,\n{B}:7'", f"'{B}:7,\r\n{A}:1-5'", f"'+{A}:1-5,\\n{B}:7'"]
)
def test_gtids_are_taken_and_not_sent(value):
    (step,) = steps(f"SET @@GLOBAL.GTID_PURGED={value}")
    assert (step.text, str(step.gtids)) == (b"", f"{A}:1-5,{B}:7")


def test_the_schema_mysql_is_left_out_until_another_is_selected():
    text = """USE shop; CREATE DATABASE /*!32312 IF NOT EXISTS*/ `mysql`; USE `mysql`;
        DROP TABLE IF EXISTS `user`; CREATE TABLE IF NOT EXISTS `user` (a INT); LOCK TABLES `user` WRITE;
        /*!40000 ALTER TABLE `user` DISABLE KEYS */; INSERT INTO `user` VALUES (1);
        CREATE DEFINER=`a`@`b` PROCEDURE `p`() DO 1; CREATE USER ann; DROP TABLE shop.t;
        USE `shop`; DROP TABLE `user`"""
    expected = (
        "USE shop; USE information_schema; CREATE USER ann; DROP TABLE shop.t; USE `shop`; DROP TABLE `user`"
    )
    assert sent(text) == expected.split("; ")


def test_a_routines_character_set_is_given_to_the_database_that_it_goes_into():
    assert sent("ALTER DATABASE `shop` CHARACTER SET latin1", "copy") == [
        "ALTER DATABASE  CHARACTER SET latin1"
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("DO 1;\nUSE `shop`", "Line 2: the file goes into the database shop, not copy"),
        ("/*!40000 DROP DATABASE IF EXISTS `shop`*/", "database shop, not copy"),
        ("CREATE TABLE t (a INT) ENGINE=FEDERATED", "copy.t has the engine FEDERATED"),
        ("DROP USER admin, ann", "does not change admin@%"),
        ("DROP TABLE t, mysql.user", "server's own schemas"),
        ("SET GLOBAL gtid_purged='nonsense'", "not a UUID"),
        ("SET GLOBAL gtid_purged=@a", "must be set to a string"),
        ("SET @a=1, GLOBAL gtid_purged=''", "statement of its own"),
    ],
)
def test_a_statement_that_cannot_be_imported_is_refused(text, problem):
    with pytest.raises(Refusal, match=problem):
        sent(text, "copy")


@pytest.mark.parametrize(
    ("template", "kind"),
    [
        (
            "/*!50001 CREATE ALGORITHM=MERGE */\n/*!50013 DEFINER={} SQL SECURITY DEFINER */ /*!50001 VIEW `a``b` AS",
            "view",
        ),
        ("/*!50003 CREATE*/ /*!50017 DEFINER={}*/ /*!50003 TRIGGER shop.`a``b` BEFORE", "trigger"),
        ("CREATE DEFINER = {} FUNCTION `a``b`() RETURNS TEXT RETURN 'DEFINER=`ann`@`LocalHost`'", "function"),
    ],
)
@pytest.mark.parametrize("quote", ["`", "'", '"', ""])
def test_only_the_definer_is_replaced(template, kind, quote):
    user = f"{quote}ann{quote}"
    (step,) = steps(template.format(f"{user}@{quote}LocalHost{quote}"), "shop")
    assert (str(step.stored), step.stored.definer) == (f"{kind} shop.a`b", Account("ann", "localhost"))
    assert rules.as_current_user(step.text, step.stored).decode() == template.format("CURRENT_USER ")
    assert rules.at_any_host(step.text, step.stored).decode() == template.format(f"{user}@`%`")


@pytest.mark.parametrize(("status", "scheduled"), [("ENABLE", True), ("", True), ("DISABLE", False)])
def test_an_event_is_scheduled_unless_it_is_disabled(status, scheduled):
    (step,) = steps(f"CREATE EVENT e ON SCHEDULE EVERY 1 DAY {status} DO ALTER EVENT other DISABLE")
    assert step.stored.scheduled == scheduled
