"""The lab's Cassandra: the real server from Maven Central, in the layout of the stock image."""

import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import yaml

from pilotage.engines.cassandra import names
from pilotage.install import host, image_base, image_python, maven, oci
from pilotage.lab import java

JAVA = {"4.1": 11, "5.0": 17}
HOME = "opt/cassandra"
FILES = Path(__file__).with_name("cassandra_files")
SCRIPTS = ("cassandra", "cassandra.in.sh", "nodetool", "cqlsh")
FOLDERS = ("var/lib/cassandra", "var/log/cassandra")
CONF = "etc/cassandra"
STOCK_CONF = "etc/cassandra-stock"  # With none of the lab's shortcuts. A pod picks it with CASSANDRA_CONF.
ACCESS = {
    "etc/cassandra*": oci.Access(names.USER, names.USER, 0o777),
    **dict.fromkeys((*FOLDERS, CONF, STOCK_CONF), oci.Access(names.USER, names.USER, 0o1777)),
}
CQLSH = ("cqlsh==6.2.2", "cassandra-driver", "wcwidth", "deprecated", "wrapt")
# The JDK packages that the server reaches by reflection, which Java 17 forbids without --add-opens.
OPENED_PACKAGES = {
    "java.base": "java.io java.lang java.lang.module java.lang.ref java.lang.reflect java.math java.net java.nio "
    "java.util java.util.concurrent java.util.concurrent.atomic jdk.internal.loader jdk.internal.math "
    "jdk.internal.misc jdk.internal.module jdk.internal.ref jdk.internal.reflect jdk.internal.util "
    "jdk.internal.util.jar sun.nio.ch",
    "java.management": "com.sun.jmx.remote.security",
    "java.management.rmi": "com.sun.jmx.remote.internal.rmi",
    "java.rmi": "sun.rmi.registry sun.rmi.server",
    "java.sql": "java.sql",
    "jdk.management": "com.sun.management.internal",
}
# Runs a server until it serves, in a network and a process tree of its own, and lists the classes that it loads.
LIST_CLASSES = """
ip link set lo up
sh "$CASSANDRA_HOME/bin/cassandra" -f >"$1" 2>&1 &
until grep -q 'Startup complete' "$1"; do kill -0 $! || { tail -4 "$1" >&2; exit 1; }; sleep 0.2; done
kill $!
wait $! || true
"""
DUMP_CLASSES = """
. "$CASSANDRA_HOME/bin/cassandra.in.sh"
"$JAVA_HOME/bin/java" -XX:+UseSerialGC -Xshare:dump "-XX:SharedClassListFile=$1" -XX:SharedArchiveFile=lib/classes.jsa \
  -cp "${CLASSPATH%:*}"
"""


def image(series: str) -> oci.Image:
    """Return the image of a series, such as "5.0", under the stock image's name."""
    version, runtime = names.PINNED[series], java.layer(JAVA[series])
    files = {path.name: path.read_text() for path in FILES.iterdir()}
    server = oci.layer(
        f"cassandra-{series}",
        [version, runtime.digest, files, OPENED_PACKAGES, LIST_CLASSES, DUMP_CLASSES],
        partial(_fill_server, series, runtime),
        ACCESS,
    )
    shell = oci.layer("cqlsh", [image_python.VERSION, CQLSH], _fill_shell)
    environment = {
        "PATH": f"/{HOME}/bin:{java.HOME}/bin:{host.SYSTEM_PATH}",
        "JAVA_HOME": java.HOME,
        "CASSANDRA_HOME": f"/{HOME}",
        "CASSANDRA_CONF": "/etc/cassandra",
        "LANG": "C.UTF-8",
    }
    config = {"Cmd": ["cassandra", "-f"], "Env": [f"{name}={value}" for name, value in environment.items()]}
    account = image_base.account_layer("cassandra", names.USER, "/home/cassandra")
    return oci.Image(
        f"{names.REPOSITORY}:{version}", [image_base.layer(), account, shell, runtime, server], config
    )


def _fill_server(series: str, runtime: oci.Layer, tree: Path) -> None:
    home, version = tree / HOME, names.PINNED[series]
    for folder in (*FOLDERS, f"{HOME}/bin"):
        (tree / folder).mkdir(parents=True)
    maven.fetch([f"org.apache.cassandra:cassandra-all:{version}"], home / "lib", dependencies=True)
    for jar in list(home.glob("lib/*.jar")):
        os.utime(jar, (0, 0))  # As in the layer: the class archive holds only while the times match.
        if "-osx-" in jar.name or "-windows-" in jar.name:
            jar.unlink()
    for name in SCRIPTS:
        Path(shutil.copy(FILES / name, home / "bin")).chmod(0o755)
    stock = ["cassandra.yaml", f"cassandra-{series}.yaml"]
    _write_conf(tree / STOCK_CONF, series, stock, f"jvm-{series}.options")
    _write_conf(tree / CONF, series, [*stock, "lab.yaml"], "lab.options")
    opens = (
        f"--add-opens={module}/{package}=ALL-UNNAMED\n"
        for module in OPENED_PACKAGES
        for package in OPENED_PACKAGES[module].split()
    )
    (home / "bin/modules.options").write_text("".join(opens))
    _archive_classes(tree, runtime)
    for name, target in (("conf", CONF), ("data", FOLDERS[0]), ("logs", FOLDERS[1])):
        (home / name).symlink_to(f"/{target}")


def _write_conf(folder: Path, series: str, settings: list[str], options: str) -> None:
    """Write a configuration folder from files in `FILES`. Of the `settings`, the last wins."""
    folder.mkdir(parents=True)
    for name in ("cassandra-env.sh", "jvm-server.options", "logback.xml"):
        shutil.copyfile(FILES / name, folder / name)
    shutil.copyfile(FILES / options, folder / f"jvm{JAVA[series]}-server.options")
    merged = {
        key: value for name in settings for key, value in yaml.safe_load((FILES / name).read_text()).items()
    }
    (folder / "cassandra.yaml").write_text(yaml.safe_dump(merged))


def _archive_classes(tree: Path, runtime: oci.Layer) -> None:
    """Write an archive of the server's classes. A start maps them instead of loading them, for a third less CPU."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        host.run("tar", "-xf", runtime.path, "-C", scratch)
        conf = shutil.copytree(tree / CONF, scratch / "conf")
        for options in conf.glob("*.options"):
            options.write_text(options.read_text().replace("-XX:SharedArchiveFile", "#"))
        environment = (
            *(
                "env",
                f"JAVA_HOME={scratch}{java.HOME}",
                f"CASSANDRA_HOME={tree / HOME}",
                f"CASSANDRA_CONF={conf}",
                f"CASSANDRA_LOG_DIR={scratch}",
            ),
            f"JVM_EXTRA_OPTS=-Xshare:off -XX:DumpLoadedClassList={scratch}/classes",
        )
        isolated = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
        host.run(*environment, *isolated, "sh", "-ec", LIST_CLASSES, "sh", scratch / "log")
        shutil.rmtree(tree / HOME / "data")
        host.run(*environment, "sh", "-ec", DUMP_CLASSES, "sh", scratch / "classes")


def _fill_shell(tree: Path) -> None:
    """Install cqlsh with a Python of its own, as the stock image does."""
    python = tree / "opt/python"
    shutil.copytree(
        image_python.interpreter(), python, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
    )
    image_python.install_wheels(CQLSH, tree / HOME / "pylib")
    image_python.compile_bytecode(tree / "opt", tree)
