import os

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


@pytest.fixture(autouse=True)
def no_cloud(monkeypatch):
    """Take away this machine's own cloud settings, and leave no metadata address but a closed port on loopback."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name in ("AWS_METADATA_ENDPOINT", "IDENTITY_ENDPOINT"):
        monkeypatch.setenv(name, "http://127.0.0.1:1")
