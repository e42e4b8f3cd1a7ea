"""A reconciliation that fails says so, wherever it fails."""

import pytest

from pilotage.engines.mysql.operator.engine import MySQL
from pilotage.kube.client import ApiError
from tests.operator.operated import Operated


@pytest.mark.parametrize(("code", "logged"), [(403, True), (409, False)])
async def test_an_error_in_writing_status_is_logged_unless_it_is_transient(caplog, code, logged):
    cluster = Operated(MySQL(), {"version": "8.4", "storage": {"size": "1Gi"}})
    request = cluster.kube.apply

    async def refusing(kind, body, subresource=""):
        if subresource:
            raise ApiError(code, "status is refused")
        return await request(kind, body)

    cluster.kube.apply = refusing
    with pytest.raises(ApiError):
        await cluster.settle()
    assert ("status is refused" in caplog.text) == logged
