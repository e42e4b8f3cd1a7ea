"""An archive of the classes that OpenSearch loads, which spares each start a third of its CPU time.

Elasticsearch patches the Java runtime as it starts, which rules an archive out.
"""

import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from pilotage.install import host, oci

HOME = "usr/share/opensearch"
SCRIPT = Path(__file__).with_name("search_files") / "rehearse.sh"
PACKAGES = {"curl": "curl", "openssl": "openssl"}


def layer(below: Sequence[oci.Layer], access: Mapping[str, oci.Access]) -> oci.Layer:
    """Return a layer with the class archive of the OpenSearch in the layers `below`."""
    inputs = [[lower.digest for lower in below], SCRIPT.read_text()]
    return oci.layer("class-data", inputs, partial(_fill, below), access)


def _fill(below: Sequence[oci.Layer], tree: Path) -> None:
    host.require_packages(PACKAGES)
    host.say("Starting OpenSearch once, to archive its classes")
    options = tree / HOME / "config/jvm.options.d"
    options.mkdir(parents=True)
    # The archive holds only for the same paths and times, so the run is in the image's own files.
    with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
        root = Path(scratch, "root")
        root.mkdir()
        for lower in below:
            host.run("tar", "--extract", "--numeric-owner", "--file", lower.path, "--directory", root)
        isolated = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child")
        host.run(*isolated, "sh", "-e", SCRIPT, root)
        (root / "tmp/classes.jsa").rename(tree / HOME / "classes.jsa")
    (options / "class-data.options").write_text(f"-XX:SharedArchiveFile=/{HOME}/classes.jsa\n")
