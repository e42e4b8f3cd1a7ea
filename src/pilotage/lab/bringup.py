"""`lab up`: fetch and build what is missing, start the lab or mend it, and load its images."""

import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from pilotage.errors import Refusal
from pilotage.install import cache, host, image, image_base, oci
from pilotage.lab import image_store, images, layout, lifetime, s3, tools


def bring_up(extras: Sequence[str], operator: bool) -> str:
    """Return the name of the operator's image, or nothing if it is not wanted."""
    began = time.monotonic()
    with cache.locked(layout.LOCK):
        host.require_packages(tools.PACKAGES)
        if not lifetime.hub():
            _start()
    # Not under the lock: a first build takes minutes, and the lab may have other users.
    wanted = [s3.image(), *(images.EXTRAS[name]() for name in extras)]
    with cache.locked(layout.LOCK):
        wanted += [image.build()] if operator else []
        lifetime.order("restore", "all")
        with ThreadPoolExecutor() as pool:
            for each in wanted:
                host.say(f"Loading {each.name}")
                list(pool.map(partial(image_store.load, each), layout.NODES.values()))
    host.say(f"The lab is up, with {len(layout.NODES)} nodes Ready ({time.monotonic() - began:.0f} s)")
    return wanted[-1].name if operator else ""


def _start() -> None:
    lifetime.require_kernel()
    with ThreadPoolExecutor() as pool:
        pool.submit(image_base.layer)  # the slowest, and the others ask for it last
        programs = pool.submit(tools.install)
        mysql = pool.submit(images.mysql)
        pool.submit(s3.image)
        foundation = pool.submit(image.foundation)
    operator = oci.Image(f"{image.REPOSITORY}-foundation:lab", foundation.result())
    seed = image_store.seed([images.pause(), mysql.result(), s3.image(), operator])
    host.say(f"Starting Kubernetes {tools.KUBERNETES}")
    lifetime.start(programs.result(), seed)


if __name__ == "__main__":
    # How `control.up` calls this from inside the lab, which has no route out. It reads the one line printed.
    try:
        print(bring_up(sys.argv[2:], operator=sys.argv[1] == "True"))
    except Refusal as refusal:
        print(refusal)
        sys.exit(1)
