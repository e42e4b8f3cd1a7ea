"""A layer that reports a limit of 65,535 open files, whatever the real one is.

Off loopback, a search server refuses to start with less. The lab's nodes use a few hundred, and
raising the hard limit takes a capability that root in a sandbox may lack.
"""

from pathlib import Path

from pilotage.install import host, oci

LIBRARY = "/usr/local/lib/open-files.so"
PACKAGES = {"gcc": "gcc", "/usr/include/stdio.h": "libc6-dev"}
SOURCE = """
#define _GNU_SOURCE
#include <sys/resource.h>
int getrlimit64(__rlimit_resource_t resource, struct rlimit64 *limit) {
    int failed = prlimit64(0, resource, 0, limit);
    if (!failed && resource == RLIMIT_NOFILE && limit->rlim_max < 65535 && limit->rlim_cur == limit->rlim_max)
        limit->rlim_cur = limit->rlim_max = 65535;
    return failed;
}
int getrlimit(__rlimit_resource_t resource, struct rlimit *limit) {
    return getrlimit64(resource, (struct rlimit64 *) limit);
}
"""


def layer() -> oci.Layer:
    """Return a layer that preloads a `getrlimit` which reports the higher limit."""
    return oci.layer("open-files", [LIBRARY, SOURCE], _fill)


def _fill(tree: Path) -> None:
    host.require_packages(PACKAGES)
    library = tree / LIBRARY.lstrip("/")
    library.parent.mkdir(parents=True)
    host.run("gcc", "-shared", "-fPIC", "-s", "-x", "c", "-o", library, "-", stdin=SOURCE)
    (tree / "etc").mkdir()
    (tree / "etc/ld.so.preload").write_text(f"{LIBRARY}\n")
