"""The error that is meant for people."""


class Refusal(Exception):
    """Something cannot be done. The message is one sentence that names the cause."""
