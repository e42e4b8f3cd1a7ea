"""Which errors of the applier are about an ignored database."""

import pytest

from pilotage.engines.mysql.pilot.replication import filters

PATTERNS = ("logs.%", "a\\_b%.%", "shop.old%")


@pytest.mark.parametrize(
    ("default", "query", "ignored"),
    [
        ("logs", "CREATE DEFINER=`root`@`localhost` PROCEDURE `p`()\nselect 1", True),
        ("shop", "CREATE DEFINER=`root`@`%` FUNCTION `logs`.`f`() RETURNS int\nreturn 1", True),
        ("", "CREATE DEFINER=`root`@`localhost` event logs.e on schedule every 1 day do select 1", True),
        ("a_b2", "/*!50003 DROP PROCEDURE IF EXISTS `p` */", True),
        ("logs", "/* migration 7 */ alter event e disable", True),
        ("aXb", "drop event e", False),
        ("logs", "drop function shop.f", False),
        ("shop", "drop procedure old", False),
        ("logs", "create table shop.t (i int)", False),
    ],
)
def test_only_routines_and_events_of_ignored_databases_are_skipped(default, query, ignored):
    error = f"Worker 1 failed; Error 'Unknown' on query. Default database: '{default}'. Query: '{query}'"
    assert filters.is_ignored(error, PATTERNS) == ignored
