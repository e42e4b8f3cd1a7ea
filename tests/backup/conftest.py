from tests.backup.repository.conftest import bucket

__all__ = ["bucket"]
