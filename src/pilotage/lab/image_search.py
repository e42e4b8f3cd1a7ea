"""What the lab's OpenSearch and Elasticsearch images share: the stock layout, and options for a cheap start."""

import re
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

from pilotage.install import host, image_base, maven, oci
from pilotage.lab import java, open_files

USER = 1000
WRITABLE = ("config", "config/jvm.options.d", "data", "logs", "plugins")
LOW_CPU_OPTIONS = (
    *("-XX:TieredStopAtLevel=1", "-XX:-AlwaysPreTouch", "-XX:-UsePerfData"),
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"),
)
# Without the optimising compiler the vector module is of no use, and nobody reads the collector's log.
NEEDLESS_OPTIONS = r"(?m)^[^#\n]*(jdk\.incubator\.vector|-Xlog:gc).*\n"
LOGGING = """\
status = error
appender.console.type = Console
appender.console.name = console
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
"""


def config(product: str, user: str, tool_options: str) -> dict[str, object]:
    """Return an image's runtime settings. `tool_options` is the variable with JVM options for the server's tools."""
    home = f"/usr/share/{product}"
    return {
        "User": user,
        "WorkingDir": home,
        "Cmd": [product],
        "Env": [f"PATH={home}/bin:{host.SYSTEM_PATH}", f"{tool_options}={' '.join(LOW_CPU_OPTIONS)}"],
    }


def layers(
    product: str,
    runtime: int,
    inputs: object,
    unpack: Callable[[Path, Path], None],
    log_layout: str,
    access: Mapping[str, oci.Access],
) -> list[oci.Layer]:
    """Return an image's layers, with this release of Java. `unpack(home, scratch)` fills the server's home folder."""

    def fill(tree: Path) -> None:
        home = tree / "usr/share" / product
        home.parent.mkdir(parents=True)
        with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
            unpack(home, Path(scratch))
        _finish_home(home, log_layout)

    server = oci.layer(
        product, [inputs, runtime, LOW_CPU_OPTIONS, NEEDLESS_OPTIONS, LOGGING, log_layout], fill, access
    )
    account = image_base.account_layer(product, USER, f"/usr/share/{product}")
    return [image_base.layer(), java.layer(runtime), open_files.layer(), account, server]


def unzip(artifact: str, target: Path, scratch: Path) -> None:
    """Fetch a zip from Maven Central, and unpack it."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        maven.fetch([f"{artifact}:zip"], Path(folder))
        with zipfile.ZipFile(next(Path(folder).iterdir())) as archive:
            archive.extractall(target)


def edit(file: Path, pattern: str, replacement: str) -> None:
    file.write_text(re.sub(pattern, replacement, file.read_text()))


def _finish_home(home: Path, log_layout: str) -> None:
    """Give an unpacked server its folders, its Java, and the lab's JVM and logging settings."""
    for script in (*home.glob("bin/*"), *home.glob("plugins/*/tools/*.sh")):
        script.chmod(0o755)
    for folder in WRITABLE:
        (home / folder).mkdir(exist_ok=True)
    (home / "jdk").symlink_to(java.HOME)
    edit(home / "config/jvm.options", NEEDLESS_OPTIONS, "")
    (home / "config/jvm.options.d/lab.options").write_text("\n".join([*LOW_CPU_OPTIONS, ""]))
    (home / "config/log4j2.properties").write_text(LOGGING + log_layout)
