"""What `pilotage status` makes of a fault."""

import json
import re

from tests.e2e.harness.kube import until


def told(cluster, reason, words="", *flags, timeout=90):
    """Wait until it names this trouble, with these words. Both are patterns. Returns all that it says of it."""
    found = []

    def named():
        found[:] = json.loads(cluster.pilotage("status", cluster.name, "-ojson", *flags).stdout)["troubles"]
        texts = (" ".join(trouble.values()) for trouble in found if re.fullmatch(reason, trouble["reason"]))
        return next((text for text in texts if re.search(words, text)), "")

    text = until(named, lambda: f"{reason} with {words!r}: {found}", timeout, every=2)
    print(cluster.pilotage("status", cluster.name, *flags).stdout)
    return text


def says(cluster, words, timeout=120):
    """Wait until the Progressing condition has these words."""
    until(
        lambda: words in cluster.condition("Progressing").get("message", ""),
        lambda: f"{words!r}: {cluster.condition('Progressing')}",
        timeout,
    )
