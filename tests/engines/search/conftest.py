"""The files in `stores/` were written by OpenSearch 3.5 and Elasticsearch 8.19, through release 0.1.0's pilot.

Each has the backups `first` and `second`. Only the second has the index `later`, of two shards.
"""

import zipfile
from pathlib import Path

import pytest

from pilotage.backup.repository.repository import repositories
from tests.backup.repository.conftest import bucket

__all__ = ["bucket"]


@pytest.fixture(params=["opensearch", "elasticsearch"])
async def repository(request, bucket):
    with zipfile.ZipFile(Path(__file__).with_name("stores") / f"{request.param}.zip") as file:
        file.extractall(bucket.folder)
    [found] = await repositories(bucket)
    return found
