"""The lab's OpenSearch: conda-forge's build, with the plugins that can be had, in the layout of the stock image."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from pilotage.install import conda, maven, oci
from pilotage.lab import class_data, image_search
from pilotage.lab.image_search import USER

HOME = class_data.HOME
JAVA = {"2.19.1": 21, "3.5.0": 25}
# The release of each server's plugins. Those for 3.5 are not to be had, so it runs its predecessor's.
PLUGINS = {"2.19.1": "2.19.1.0", "3.5.0": "3.4.0.0"}
SPARE = "opensearch-job-scheduler"  # Left as a zip, to have a plugin to install with no network.
TEST_MODULES = "test-*"  # Only a snapshot build has them.
# Only its jars are published. As in the stock image it is not installed: it is a zip beside the spare.
S3 = "repository-s3"
S3_VERSION = "3.5.0"
S3_DESCRIPTOR = f"""\
name={S3}
description=The S3 repository
version={S3_VERSION}
opensearch.version={S3_VERSION}
java.version=21
classname=org.opensearch.repositories.s3.S3RepositoryPlugin
"""
S3_POLICY = """\
grant {
  permission java.net.SocketPermission "*", "connect,resolve";
  permission java.io.FilePermission "config", "read";
};
"""
S3_IN_SERVER = ("jackson-core", "jackson-dataformat-cbor", "joda-time")  # A second copy stops the server.
TRUST_STORE = "etc/ssl/certs"  # The plugin's native client insists on one, even for plain HTTP.
LOG_LAYOUT = """\
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = [%d{ISO8601}][%-5p][%-25c{1.}] [%node_name]%marker %m%n
"""
# As in the stock image, no other user can enter the home folder.
ACCESS = {f"{HOME}/*": oci.Access(USER, USER), HOME: oci.Access(USER, USER, 0o700)}


def image(version: str) -> oci.Image:
    """Return the image of one of the versions in `PLUGINS`, under the stock image's name."""
    inputs = [version, PLUGINS[version], SPARE, TEST_MODULES]
    layers = image_search.layers(
        "opensearch", JAVA[version], inputs, partial(_unpack, version), LOG_LAYOUT, ACCESS
    )
    layers.append(class_data.layer(layers, ACCESS))
    if version == S3_VERSION:
        layers.append(oci.layer(S3, [S3_DESCRIPTOR, S3_POLICY, S3_IN_SERVER, TRUST_STORE], _pack_s3))
    name = f"docker.io/opensearchproject/opensearch:{version}"
    return oci.Image(name, layers, image_search.config("opensearch", str(USER), "OPENSEARCH_JAVA_OPTS"))


def for_any_user(version: str) -> oci.Image:
    """Return the image with its home folder opened to the group 0, as a platform that assigns UIDs needs."""
    stock = image(version)
    access = {HOME: oci.Access(USER, 0, 0o750)}
    opened = oci.layer("opensearch-any-user", HOME, lambda tree: (tree / HOME).mkdir(parents=True), access)
    return oci.Image(f"localhost/opensearch-any-user:{version}", [*stock.layers, opened], stock.config)


def _unpack(version: str, home: Path, scratch: Path) -> None:
    conda.install([f"opensearch =={version}"], scratch / "conda")
    shutil.copytree(scratch / "conda/libexec/opensearch", home, ignore=shutil.ignore_patterns(TEST_MODULES))
    security, spare = home / "plugins/opensearch-security", scratch / SPARE
    for plugin in (security, spare):
        image_search.unzip(f"org.opensearch.plugin:{plugin.name}:{PLUGINS[version]}", plugin, scratch)
        descriptor = plugin / "plugin-descriptor.properties"
        image_search.edit(descriptor, r"(?m)^(opensearch\.version=).*", rf"\g<1>{version}")
    (security / "config").rename(home / "config/opensearch-security")
    shutil.make_archive(str(home.parents[2] / "opt/plugins" / SPARE), "zip", spare)
    # Version 3 polices its plugins with an agent, which rules a class-data archive out. Only its API stays.
    for api in home.glob("agent/*-bootstrap-*.jar"):
        image_search.edit(
            home / "config/jvm.options", r"-javaagent:.*", f"-Xbootclasspath/a:agent/{api.name}"
        )


def _pack_s3(tree: Path) -> None:
    (tree / TRUST_STORE).mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
        plugin = Path(scratch)
        maven.fetch([f"org.opensearch.plugin:{S3}:{S3_VERSION}"], plugin, dependencies=True)
        for name in S3_IN_SERVER:
            next(plugin.glob(f"{name}-[0-9]*.jar")).unlink()
        (plugin / "plugin-descriptor.properties").write_text(S3_DESCRIPTOR)
        (plugin / "plugin-security.policy").write_text(S3_POLICY)
        shutil.make_archive(str(tree / "opt/plugins" / S3), "zip", plugin)
