"""The Java runtime under the lab's Elasticsearch, OpenSearch and Cassandra."""

import shutil
from functools import partial
from pathlib import Path

from pilotage.install import conda, host, oci

HOME = "/opt/java/openjdk"
DROP = (
    *("include", "jmods", "man", "demo", "src.zip", "ct.sym", "fonts", "*.debuginfo"),
    *("classes_nocoops*.jsa", "classes_coh.jsa", "libawt_xawt.so", "libsplashscreen.so", "libjsound.so"),
)
# The runtime looks for these in the folder above its own.
LIBRARIES = ("libgcc_s.so.1", "libstdc++.so.6", "libz.so.1")


def layer(major: int) -> oci.Layer:
    """Return a layer with OpenJDK at `HOME`, with its tools and class archive but no sound, X11 or sources."""
    return oci.layer(f"java-{major}", [HOME, DROP, LIBRARIES, _archives(major)], partial(_fill, major))


def _fill(major: int, tree: Path) -> None:
    full, home = tree / "full", tree / HOME.lstrip("/")
    conda.install([f"openjdk {major}.*"], full)
    shutil.copytree(full / "lib/jvm", home, ignore=shutil.ignore_patterns(*DROP))
    for name in LIBRARIES:
        shutil.copy(full / "lib" / name, home.parent)
    shutil.rmtree(full)
    host.run("strip", "--strip-unneeded", *home.parent.glob("*.so.*"), *home.rglob("*.so"))
    for options in _archives(major):
        host.run(home / "bin/java", "-Xshare:dump", *options)


def _archives(major: int) -> list[list[str]]:
    """Return the options for which the runtime needs a class archive of its own. OpenSearch 3 has compact headers."""
    return [[], ["-XX:+UseCompactObjectHeaders"]] if major >= 25 else [[]]
