"""Exponential back-off, for everything that is tried again after a failure."""


def pause(failures: int, first: float, longest: float) -> float:
    """Return the seconds to wait after this many failures in a row: none, `first`, and then twice the last."""
    if not failures:
        return 0.0
    return min(first * 2.0 ** min(failures - 1, 30), longest)
