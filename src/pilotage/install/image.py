"""The operator's image, which also carries the pilot's runtime. It is built with no Docker.

From the bottom: Debian, the pilot's runtime, the operator's other wheels, and Pilotage's own code.

Each database pod's init container copies the folder `RUNTIME`, so that holds only the code that runs in pods.
The whole package is in `OPERATOR_FOLDER`, which the entrypoint finds first, through PYTHONPATH. Programs in
pods run with `python -I`, which ignores PYTHONPATH.
"""

import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pilotage
from pilotage.errors import Refusal
from pilotage.install import cache, host, image_base, image_python, maven, oci, pins, pod_code

REPOSITORY = "localhost/pilotage"
RUNTIME = "opt/pilotage/runtime"
OPERATOR_FOLDER = "opt/pilotage/operator"
# Every database pod carries these, with what they need (`./dev pin`). The rest are for the operator alone.
PILOT_WHEELS = (
    "aiohttp",
    "aiomysql",
    "cassandra-driver",
    "cronsim",
    "msgspec",
    "obstore",
    "prometheus-client",
    "pymysql",
    "pyrage",
    "pyyaml",
    "tzdata",
    "zstandard",
)
# Optional C extensions that speed up nothing a pilot does. With the C++ library that they load, they would hold
# over 1 MB in each pod.
UNUSED_EXTENSIONS = ("frozenlist/*.so", "aiohttp/_websocket/*.so")
# The agent through which the Cassandra pilot reaches JMX. Later releases need Java 17, and Cassandra 4.1 runs on 11.
JOLOKIA = "org.jolokia:jolokia-agent-jvm:2.3.0:jar:javaagent"
CONFIG = {
    "User": "65532:65532",
    "Entrypoint": [f"/{RUNTIME}/bin/python3", "-P", "-m", "pilotage"],
    "Env": [
        f"PATH=/{RUNTIME}/bin:{host.SYSTEM_PATH}",
        f"PYTHONPATH=/{OPERATOR_FOLDER}",
        "PYTHONUNBUFFERED=1",
        f"SSL_CERT_FILE=/{RUNTIME}/ssl/cert.pem",
    ],
}


def write(target: Path) -> oci.Image:
    """Write the image as an archive, and return it."""
    host.architecture()
    host.require_extra()
    if not target.parent.is_dir() or target.is_dir():
        raise Refusal(f"Cannot write {target}: name a file in a directory that exists.")
    host.require_packages(image_base.BUILD_PACKAGES)
    image = build(pilotage.__version__)
    try:
        with target.open("wb") as file:
            oci.write_archive(image, file)
    except OSError as error:
        raise Refusal(f"Cannot write {target}: {error.strerror}.") from error
    return image


def build(tag: str | None = None) -> oci.Image:
    """Build the image, tagged with a hash of its content unless `tag` is given."""
    layers = [*foundation(), _code_layer()]
    # It is for this machine's architecture alone, so its operator keeps the database pods to that.
    config = CONFIG | {"Env": [*CONFIG["Env"], f"PILOTAGE_ARCHITECTURE={host.architecture()}"]}
    tag = tag or cache.fingerprint([config, [layer.digest for layer in layers]])
    return oci.Image(f"{REPOSITORY}:{tag}", layers, config)


def foundation() -> list[oci.Layer]:
    """Return the layers that do not change when Pilotage's code does."""
    with ThreadPoolExecutor() as pool:
        agent = pool.submit(_jolokia_layer)
        runtime, operator = _runtime_layer(), _operator_layer()
    return [image_base.layer(), runtime, agent.result(), operator]


def contents() -> list[oci.Layer]:
    """Return every layer but Debian, for the Containerfile, which has a base of its own."""
    return [_runtime_layer(), _jolokia_layer(), _operator_layer(), _code_layer()]


def _jolokia_layer() -> oci.Layer:
    def fill(tree: Path) -> None:
        maven.fetch([JOLOKIA], tree / RUNTIME)
        next((tree / RUNTIME).glob("*.jar")).rename(tree / RUNTIME / "jolokia.jar")

    return oci.layer("jolokia", JOLOKIA, fill)


def _runtime_layer() -> oci.Layer:
    python, wheels = image_python.interpreter(), pins.read(pins.PILOT)

    def fill(tree: Path) -> None:
        runtime = tree / RUNTIME
        shutil.copytree(python, runtime, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
        image_python.install_wheels(wheels, runtime / image_python.SITE_PACKAGES)
        for pattern in UNUSED_EXTENSIONS:
            for extension in (runtime / image_python.SITE_PACKAGES).glob(pattern):
                extension.unlink()
        image_python.compile_bytecode(runtime / image_python.LIBRARY, tree)

    inputs = [python.parent.name, wheels, UNUSED_EXTENSIONS]
    return oci.layer("runtime", inputs, fill)


def _operator_layer() -> oci.Layer:
    wheels = pins.read(pins.OPERATOR)

    def fill(tree: Path) -> None:
        image_python.install_wheels(wheels, tree / OPERATOR_FOLDER)
        image_python.compile_bytecode(tree / OPERATOR_FOLDER, tree)

    return oci.layer("operator", [image_python.packages(), wheels], fill)


def _code_layer() -> oci.Layer:
    sources = package_files(Path(pilotage.__file__).parent)

    def fill(tree: Path) -> None:
        _write_package(sources, tree / OPERATOR_FOLDER, tree)
        _write_package(pod_code.select(sources), tree / RUNTIME / image_python.SITE_PACKAGES, tree)

    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in sources.items()}
    return oci.layer("code", [image_python.packages(), hashes], fill)


def _write_package(files: dict[str, bytes], folder: Path, tree: Path) -> None:
    """Write these files as the package `pilotage` in `folder` of the layer `tree`, with their bytecode."""
    package = folder / "pilotage"
    for name, content in files.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_bytes(content)
    image_python.compile_bytecode(package, tree)


def package_files(package: Path) -> dict[str, bytes]:
    """Return the content of each file of a package by its relative path, without bytecode."""
    files = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return {str(path): (package / path).read_bytes() for path in files if "__pycache__" not in path.parts}
