"""What admin, the spec's users and the superuser may do."""

import re
from pathlib import Path

import pymysql
import pytest

from pilotage.engines.mysql import names


def test_the_superuser_works_offline_and_only_through_the_socket(shop):
    name = shop.replicas[0]
    assert shop.query(name, "SELECT CURRENT_USER()") == [("pilotage_superuser@localhost",)]
    script = "SET GLOBAL offline_mode=ON; SELECT @@hostname, @@offline_mode; SET GLOBAL offline_mode=OFF"
    done = shop.pilotage("connect", "shop", "--superuser", "--member", name, "--", "-Ne", script)
    assert done.stdout.split()[0] == name
    file = Path(f"/proc/{shop.pilot_process(name)}/root{names.SUPERUSER_FILE}").read_text()
    password = re.search(r'password="(.*)"', file)[1]
    with pytest.raises(pymysql.OperationalError):
        pymysql.connect(
            host=shop.address(name), user=names.SUPERUSER, password=password, ssl=shop.login().tls
        )
