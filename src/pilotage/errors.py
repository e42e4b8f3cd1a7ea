"""The one error whose message is written for users."""


class Refusal(Exception):
    """Something cannot be done, for a cause that a user can understand.

    The message is one sentence that names the cause. It is shown as it is: by the CLI, or in a condition.
    """
