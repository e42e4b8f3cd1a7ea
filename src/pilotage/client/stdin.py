"""The standard input of a shell that `kubectl exec` runs."""

import contextlib
import os
import select
from collections.abc import Iterator

IDLE = 5.0  # Seconds without input, after which a pipe that stays open is not waited for.


@contextlib.contextmanager
def discarded(descriptor: int = 0) -> Iterator[None]:
    """Read what is left of a piped input after the block. With input unread, containerd never ends the `kubectl exec`.

    A shell that fails may have stopped in the middle of a script, even if the pipe is empty for the moment.
    """
    patience = IDLE
    try:
        yield
        patience = 0.0
    except SystemExit as end:
        patience = IDLE if end.code else 0.0
        raise
    finally:
        while not os.isatty(descriptor) and select.select([descriptor], [], [], patience)[0]:
            if not os.read(descriptor, 2**20):
                break
            patience = IDLE
