"""`lab up`: fetch and build what is missing, start the lab or undo its faults, and load its images."""

import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import cache, host, image, image_base, oci
from pilotage.lab import image_store, images, layout, lifetime, s3, tools, unusual

PROMETHEUS = "prometheus"  # An extra that is a program, not an image.
EXTRAS = (*images.EXTRAS, PROMETHEUS)


def bring_up(extras: Sequence[str], operator: bool, sites: int) -> str:
    """Bring the lab up with this many sites, and load its images onto every node.

    Return the name of the operator's image, or an empty string if `operator` is false.
    """
    began = time.monotonic()
    with cache.locked(layout.LOCK):
        host.require_packages(tools.PACKAGES)
        if not lifetime.supervisor_pid():
            _start()
        tools.require_chosen_kubernetes()
        unusual.require_choice()
    # Not under the lock: a first build takes minutes, and the lab may have other users.
    if PROMETHEUS in extras:
        tools.prometheus()
    wanted = [s3.image(), *(images.EXTRAS[name]() for name in extras if name != PROMETHEUS)]
    with cache.locked(layout.LOCK):
        wanted += [image.build()] if operator else []
        for site in list(layout.SITES.values())[:sites]:
            if not site.started:
                host.say(f"Starting {site.name}")
                lifetime.create_site_files(site, _seed())
        lifetime.send_command("restore", "all")
        nodes = [node for site in layout.started() for node in site.nodes]
        with ThreadPoolExecutor() as pool:
            for wanted_image in wanted:
                host.say(f"Loading {wanted_image.name}")
                list(pool.map(partial(image_store.load, wanted_image), nodes))
    host.say(f"The lab is up, with {len(nodes)} nodes Ready ({time.monotonic() - began:.0f} s)")
    return wanted[-1].name if operator else ""


def _start() -> None:
    version = tools.kubernetes()
    lifetime.require_kernel()
    with ThreadPoolExecutor() as pool:
        pool.submit(image_base.layer)  # the slowest, and the others ask for it last
        programs = pool.submit(tools.install)
        seed = _seed()
    host.say(f"Starting Kubernetes {version}")
    lifetime.start(programs.result(), seed)


def _seed() -> Path:
    """Build the images that every node starts with, and return the containerd root that holds them."""
    with ThreadPoolExecutor() as pool:
        built = pool.submit(images.mysql), pool.submit(s3.image)
        operator = oci.Image(f"{image.REPOSITORY}-foundation:lab", image.foundation())
    return image_store.seed([images.pause(), *(future.result() for future in built), operator])


if __name__ == "__main__":
    # How `control.up` calls this from inside the lab, which has no route out. It reads the one line printed.
    try:
        print(bring_up(sys.argv[3:], sys.argv[1] == "True", int(sys.argv[2])))
    except Refusal as refusal:
        print(refusal)
        sys.exit(1)
