"""The Debian file system under every image: glibc, a shell and coreutils."""

import shutil
from functools import partial
from pathlib import Path

from pilotage.install import host, oci

SUITE = "bookworm"
BUILD_PACKAGES = {
    "debootstrap": "debootstrap",
    "/usr/share/keyrings/debian-archive-keyring.gpg": "debian-archive-keyring",
    "strip": "binutils",
    "unshare": "util-linux",
}
ACCOUNTS = {"mysql": 999, "pilotage": 65532}
UNNEEDED = (
    "dev/*",
    "etc/hostname",
    "etc/resolv.conf",
    "usr/lib/*/gconv",
    "usr/share/doc/*/*.gz",
    "usr/share/info",
    "usr/share/locale",
    "usr/share/man",
    "var/cache/*",
    "var/lib/apt/lists/*",
    "var/log/*",
)


def layer(*packages: str) -> oci.Layer:
    """Return the Debian layer, with any more packages. Building it needs root."""
    return oci.layer("debian", [SUITE, ACCOUNTS, UNNEEDED, *packages], partial(_fill, packages))


def account_layer(name: str, number: int, home: str) -> oci.Layer:
    """Return a layer in which this is the only account beside root."""

    def fill(tree: Path) -> None:
        (tree / "etc").mkdir()
        (tree / "etc/passwd").write_text(
            f"root:x:0:0::/root:/bin/sh\n{name}:x:{number}:{number}::{home}:/bin/sh\n"
        )
        (tree / "etc/group").write_text(f"root:x:0:\n{name}:x:{number}:\n")

    return oci.layer("account", [name, number, home], fill)


def _fill(packages: tuple[str, ...], tree: Path) -> None:
    host.require_root("Building the Debian base image")
    host.say(f"Fetching from Debian: a minimal {SUITE} for the images (about a minute, once)")
    # In namespaces of its own, an interrupted debootstrap leaves no mount or process behind.
    isolated = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
    host.run(
        *isolated,
        "debootstrap",
        "--variant=minbase",
        *(f"--include={name}" for name in packages),
        SUITE,
        tree,
    )
    for pattern in UNNEEDED:
        for path in list(tree.glob(pattern)):
            _remove(path)
    with (tree / "etc/passwd").open("a") as users, (tree / "etc/group").open("a") as groups:
        for name, number in ACCOUNTS.items():
            users.write(f"{name}:x:{number}:{number}::/nonexistent:/bin/sh\n")
            groups.write(f"{name}:x:{number}:\n")


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
