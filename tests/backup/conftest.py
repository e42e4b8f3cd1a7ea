from tests.store.conftest import bucket

__all__ = ["bucket"]
