"""OpenSearch and Elasticsearch in the stock images' layout, cut down so that a node starts cheaply."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pilotage.install import conda, host, image_base, maven, oci
from pilotage.lab import class_data, java, open_files

USER = 1000
JAVA = 21
ELASTICSEARCH = "8.19.21"
# Each server's security plugin. The one for 3.5 is not to be had, so it runs its predecessor's.
SECURITY = {"2.19.1": "2.19.1.0", "3.5.0": "3.4.0.0"}
MODULES = ("analysis-common", "lang-painless", "reindex", "rule-framework", "transport-netty4")
# A module that is left out serves as a plugin to install with no network. Its own name is reserved.
SPARE = ("mapper-extras", "extra-mappers")
STAND_INS = Path(__file__).with_name("search_files") / "StandIns.java"
STAND_INS_DESCRIPTOR = f"""\
name=stand-ins
description=Stand-ins for modules that the zip lacks
version={ELASTICSEARCH}
elasticsearch.version={ELASTICSEARCH}
java.version={JAVA}
classname={STAND_INS.stem}
"""
# Only its jars are published. As in the stock image it is not installed: it is a zip beside the spare.
S3 = "repository-s3"
S3_VERSION = "3.5.0"
S3_DESCRIPTOR = f"""\
name={S3}
description=The S3 repository
version={S3_VERSION}
opensearch.version={S3_VERSION}
java.version={JAVA}
classname=org.opensearch.repositories.s3.S3RepositoryPlugin
"""
S3_IN_SERVER = ("jackson-core", "jackson-dataformat-cbor", "joda-time")  # A second copy stops the server.
TRUST_STORE = "etc/ssl/certs"  # The plugin's native client insists on one, even for plain HTTP.
WRITABLE = ("config", "data", "logs", "plugins")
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
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = [%d{ISO8601}][%-5p][%-25c{1.}] [%node_name]%marker %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
"""


def opensearch(version: str) -> oci.Image:
    """Return the image of one of the versions in `SECURITY`, under the stock image's name."""
    inputs = [version, SECURITY[version], MODULES, SPARE]
    layers = _layers("opensearch", inputs, partial(_unpack_opensearch, version))
    layers.append(class_data.layer(layers))
    if version == S3_VERSION:
        layers.append(oci.layer(S3, [S3_DESCRIPTOR, S3_IN_SERVER, TRUST_STORE], _pack_s3))
    name = f"docker.io/opensearchproject/opensearch:{version}"
    return oci.Image(name, layers, _config("opensearch", "OPENSEARCH_JAVA_OPTS"))


def elasticsearch() -> oci.Image:
    """Return the Elasticsearch image, under the stock image's name."""
    layers = _layers("elasticsearch", [STAND_INS_DESCRIPTOR, STAND_INS.read_text()], _unpack_elasticsearch)
    name = f"docker.elastic.co/elasticsearch/elasticsearch:{ELASTICSEARCH}"
    return oci.Image(name, layers, _config("elasticsearch", "CLI_JAVA_OPTS"))


def _config(product: str, tool_options: str) -> dict[str, object]:
    home = f"/usr/share/{product}"
    return {
        "User": f"{USER}:{USER}",
        "WorkingDir": home,
        "Cmd": [product],
        "Env": [f"PATH={home}/bin:{host.SYSTEM_PATH}", f"{tool_options}={' '.join(LOW_CPU_OPTIONS)}"],
    }


def _layers(product: str, inputs: object, unpack: Callable[[Path, Path], None]) -> list[oci.Layer]:
    """Return an image's layers. `unpack(home, scratch)` puts the server's files in its home folder."""

    def fill(tree: Path) -> None:
        home = tree / "usr/share" / product
        home.parent.mkdir(parents=True)
        with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
            unpack(home, Path(scratch))
        _finish_home(home)

    owners = {f"usr/share/{product}/{folder}": USER for folder in WRITABLE}
    server = oci.layer(product, [inputs, JAVA, LOW_CPU_OPTIONS, NEEDLESS_OPTIONS, LOGGING], fill, owners)
    return [image_base.layer(), java.layer(JAVA), open_files.layer(), server]


def _unpack_opensearch(version: str, home: Path, scratch: Path) -> None:
    conda.install([f"opensearch =={version}"], scratch / "conda")
    shutil.copytree(scratch / "conda/libexec/opensearch", home)
    spare, alias = home / "modules" / SPARE[0], SPARE[1]
    _edit(spare / "plugin-descriptor.properties", r"(?m)^name=.*", f"name={alias}")
    shutil.make_archive(str(home.parents[2] / "opt/plugins" / alias), "zip", spare)
    for module in (home / "modules").iterdir():
        if module.name not in MODULES:
            shutil.rmtree(module)
    plugin = home / "plugins/opensearch-security"
    _unzip(f"org.opensearch.plugin:opensearch-security:{SECURITY[version]}", plugin, scratch)
    (plugin / "config").rename(home / "config/opensearch-security")
    _edit(plugin / "plugin-descriptor.properties", r"(?m)^(opensearch\.version=).*", rf"\g<1>{version}")
    # Version 3 polices its plugins with an agent, which rules a class-data archive out. Only its API stays.
    for api in home.glob("agent/*-bootstrap-*.jar"):
        _edit(home / "config/jvm.options", r"-javaagent:.*", f"-Xbootclasspath/a:agent/{api.name}")


def _pack_s3(tree: Path) -> None:
    (tree / TRUST_STORE).mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
        plugin = Path(scratch)
        maven.fetch([f"org.opensearch.plugin:{S3}:{S3_VERSION}"], plugin, dependencies=True)
        for name in S3_IN_SERVER:
            next(plugin.glob(f"{name}-[0-9]*.jar")).unlink()
        (plugin / "plugin-descriptor.properties").write_text(S3_DESCRIPTOR)
        shutil.make_archive(str(tree / "opt/plugins" / S3), "zip", plugin)


def _unpack_elasticsearch(home: Path, scratch: Path) -> None:
    _unzip(f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{ELASTICSEARCH}", scratch, scratch)
    (scratch / f"elasticsearch-{ELASTICSEARCH}").rename(home)
    conda.install([f"openjdk {JAVA}.*"], scratch / "conda")
    tools, classes, module = scratch / "conda/bin", scratch / "classes", home / "modules/stand-ins"
    module.mkdir()
    host.run(tools / "javac", "-proc:none", "-cp", home / "lib/*", "-d", classes, STAND_INS)
    host.run(tools / "jar", "--create", "--file", module / "stand-ins.jar", "-C", classes, ".")
    (module / "plugin-descriptor.properties").write_text(STAND_INS_DESCRIPTOR)


def _unzip(artifact: str, target: Path, scratch: Path) -> None:
    maven.fetch([f"{artifact}:zip"], scratch / "zip")
    with zipfile.ZipFile(next((scratch / "zip").iterdir())) as archive:
        archive.extractall(target)


def _finish_home(home: Path) -> None:
    """Give an unpacked server its folders, its Java, and the lab's JVM and logging settings."""
    for script in (*home.glob("bin/*"), *home.glob("plugins/*/tools/*.sh")):
        script.chmod(0o755)
    for folder in (*WRITABLE, "config/jvm.options.d"):
        (home / folder).mkdir(exist_ok=True)
    (home / "jdk").symlink_to(java.HOME)
    _edit(home / "config/jvm.options", NEEDLESS_OPTIONS, "")
    (home / "config/jvm.options.d/lab.options").write_text("\n".join([*LOW_CPU_OPTIONS, ""]))
    (home / "config/log4j2.properties").write_text(LOGGING)


def _edit(file: Path, pattern: str, replacement: str) -> None:
    file.write_text(re.sub(pattern, replacement, file.read_text()))
