"""The standard input of a shell that `kubectl exec` runs."""

import os
import select

IDLE = 2.0  # Seconds without input, after which a pipe that stays open is not waited for.


def discard(descriptor: int = 0) -> None:
    """Read what is left of a piped input. With input unread, containerd never ends the `kubectl exec`."""
    patience = 0.0
    while not os.isatty(descriptor) and select.select([descriptor], [], [], patience)[0]:
        if not os.read(descriptor, 2**20):
            return
        patience = IDLE
