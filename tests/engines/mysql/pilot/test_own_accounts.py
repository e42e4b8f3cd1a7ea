"""Noticing that the pilot's account is gone."""

import asyncio

import pymysql
import pytest

from pilotage.engines.mysql.pilot.accounts import own_accounts
from pilotage.pilot.wakeup import Wakeup


@pytest.mark.parametrize("code", [1045, 1524, 3118])
async def test_a_refused_login_is_noticed_at_the_first_look(code, monkeypatch):
    class Refused:
        async def run(self, *statements):
            raise pymysql.OperationalError(code, "refused")

    monkeypatch.setattr(own_accounts, "PERIOD", 3600)
    damage = own_accounts.wait_for_damage(Refused(), set(), Wakeup())
    assert "refuses the account" in await asyncio.wait_for(damage, 30)
