"""The Debian file system under every image: glibc, a shell and coreutils."""

import os
import re
import shutil
from functools import partial
from pathlib import Path

from pilotage.install import host, oci, pins

SUITE = "bookworm"
# Names a mirror, such as a snapshot. Debian's own mirrors hold only the latest point release.
MIRROR = "PILOTAGE_DEBIAN_MIRROR"
# The day of every account's last change of password, in days since 1970. Debian writes the day of the build.
PASSWORD_DAY = 20819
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
    # A layer with more packages serves only the lab, and is not pinned.
    inputs = [SUITE, ACCOUNTS, UNNEEDED, *(packages or pins.read(pins.DEBIAN)), *_mirror()]
    return oci.layer("debian", inputs, partial(_fill, packages))


def point_release() -> str:
    """Return the pinned release of Debian, such as 12.5, which the version of base-files gives as 12.4+deb12u5."""
    version = dict(pin.split("=") for pin in pins.read(pins.DEBIAN))["base-files"]
    return version.partition("+deb")[2].replace("u", ".")


def installed(tree: Path) -> set[str]:
    """Return `name=version` for each package of a Debian file system."""
    status = (tree / "var/lib/dpkg/status").read_text()
    return {
        "=".join(found) for found in re.findall(r"^Package: (\S+)$.*?^Version: (\S+)$", status, re.M | re.S)
    }


def account_layer(name: str, number: int, home: str) -> oci.Layer:
    """Return a layer in which this is the only account beside root."""

    def fill(tree: Path) -> None:
        (tree / "etc").mkdir()
        (tree / "etc/passwd").write_text(
            f"root:x:0:0::/root:/bin/sh\n{name}:x:{number}:{number}::{home}:/bin/sh\n"
        )
        (tree / "etc/group").write_text(f"root:x:0:\n{name}:x:{number}:\n")

    return oci.layer("account", [name, number, home], fill)


def bootstrap(tree: Path, packages: tuple[str, ...] = ()) -> None:
    """Install a minimal Debian into `tree`, with any more packages."""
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
        *_mirror(),
    )


def _mirror() -> list[str]:
    return os.environ.get(MIRROR, "").split()[:1]


def _fill(packages: tuple[str, ...], tree: Path) -> None:
    bootstrap(tree, packages)
    if not packages and (unpinned := installed(tree) - set(pins.read(pins.DEBIAN))):
        host.say(
            f"The mirror's Debian is not the pinned {point_release()}, so the image will differ from the release's: "
            f"it has {', '.join(sorted(unpinned))}. To match, name a snapshot of that release in {MIRROR}."
        )
    shadow = tree / "etc/shadow"
    shadow.write_text(re.sub(r"^([^:]*:[^:]*:)\d+", rf"\g<1>{PASSWORD_DAY}", shadow.read_text(), flags=re.M))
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
