"""What a shell in a pod does with input that it has not read."""

import os
import threading

import pytest

from pilotage.client import stdin


def test_a_shell_that_fails_while_the_pipe_is_empty_still_takes_the_rest():
    reader, writer = os.pipe()

    def send_the_rest():
        os.write(writer, b"DO 1;")
        os.close(writer)

    sender = threading.Timer(0.2, send_the_rest)
    with pytest.raises(SystemExit), stdin.discarded(reader):
        sender.start()
        raise SystemExit(1)
    sender.join()
    assert os.read(reader, 100) == b""
    os.close(reader)
