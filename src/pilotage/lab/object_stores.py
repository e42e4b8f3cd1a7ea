"""Images of MinIO and of Azurite, Microsoft's emulator of Azure Storage, for the tests of backup stores."""

import os
import shutil
from pathlib import Path

from pilotage.install import conda, host, image_base, oci

MINIO_VERSION = "2025.01.20.14.49.07"
AZURITE_VERSION = "3.37.0"
NODE_VERSION = "22.22.3"
MINIO = f"localhost/minio:{MINIO_VERSION}"
AZURITE = f"localhost/azurite:{AZURITE_VERSION}"
AZURITE_BLOB = "/opt/azurite/node_modules/azurite/dist/src/blob/main.js"
_CONFIG = {"User": "65532", "Env": [f"PATH={host.SYSTEM_PATH}", "HOME=/tmp"]}


def minio() -> oci.Image:
    """Return an image of conda-forge's MinIO."""
    return oci.Image(MINIO, [image_base.layer(), oci.layer("minio", MINIO_VERSION, _fill_minio)], _CONFIG)


def azurite() -> oci.Image:
    """Return an image of Azurite from npm, on conda-forge's Node.js."""
    server = oci.layer("azurite", [AZURITE_VERSION, NODE_VERSION], _fill_azurite)
    return oci.Image(AZURITE, [image_base.layer(), server], _CONFIG)


def _fill_minio(tree: Path) -> None:
    conda.install([f"minio-server =={MINIO_VERSION}"], tree / "full", runs_at="/usr")
    (tree / "usr/bin").mkdir(parents=True)
    shutil.copy(tree / "full/bin/minio", tree / "usr/bin")  # It is static.
    shutil.rmtree(tree / "full")


def _fill_azurite(tree: Path) -> None:
    full = tree / "full"
    conda.install([f"nodejs =={NODE_VERSION}"], full)
    host.say(f"Fetching with npm: azurite {AZURITE_VERSION}")
    npm = ("env", f"PATH={full / 'bin'}:{os.defpath}", "npm", "install", "--prefix", tree / "opt/azurite")
    quiet = ("--no-audit", "--no-fund", "--no-update-notifier", "--no-package-lock")
    host.run(*npm, "--ignore-scripts", *quiet, f"azurite@{AZURITE_VERSION}")
    conda.extract(full, tree / "usr", ["bin/node"])
    shutil.rmtree(full)
