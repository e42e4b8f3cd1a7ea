import pytest

from pilotage.api import pod
from pilotage.api.backup import StoreSpec
from pilotage.backup.repository.bucket import Bucket


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """A claim, mounted under the test's own folder."""
    monkeypatch.setattr(pod, "STORES", str(tmp_path))
    (tmp_path / "claim").mkdir()
    return Bucket(StoreSpec(claim="claim"), {})
