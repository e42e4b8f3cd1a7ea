"""The lab's Elasticsearch: the makers' zip for integration tests, in the layout of the stock image."""

from functools import partial
from pathlib import Path

from pilotage.install import conda, host, oci
from pilotage.lab import image_search
from pilotage.lab.image_search import USER, WRITABLE

JAVA = 25
HOME = "usr/share/elasticsearch"
STAND_INS = Path(__file__).with_name("search_files") / "StandIns.java"
STAND_INS_DESCRIPTOR = f"""\
name=stand-ins
description=Stand-ins for modules that the zip lacks
version={{0}}
elasticsearch.version={{0}}
java.version={JAVA}
classname={STAND_INS.stem}
"""
LOG_LAYOUT = """\
appender.console.layout.type = ECSJsonLayout
appender.console.layout.dataset = elasticsearch.server
"""
ACCESS = {
    f"{HOME}/*": oci.Access(mode=0o555),
    HOME: oci.Access(mode=0o775),
    f"{HOME}/config/*": oci.Access(mode=0o775),
    **{f"{HOME}/{folder}": oci.Access(USER, 0, 0o775) for folder in ("bin", *WRITABLE)},
}


def image(version: str) -> oci.Image:
    """Return the image of a release, under the stock image's name."""
    inputs = [version, STAND_INS_DESCRIPTOR, STAND_INS.read_text()]
    layers = image_search.layers("elasticsearch", JAVA, inputs, partial(_unpack, version), LOG_LAYOUT, ACCESS)
    name = f"docker.elastic.co/elasticsearch/elasticsearch:{version}"
    return oci.Image(name, layers, image_search.config("elasticsearch", f"{USER}:0", "CLI_JAVA_OPTS"))


def _unpack(version: str, home: Path, scratch: Path) -> None:
    image_search.unzip(
        f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{version}", scratch, scratch
    )
    (scratch / f"elasticsearch-{version}").rename(home)
    image_search.edit(
        home / "bin/elasticsearch-env", r"(?m)^ES_DISTRIBUTION_TYPE=.*", "ES_DISTRIBUTION_TYPE=docker"
    )
    conda.install([f"openjdk {JAVA}.*"], scratch / "conda")
    tools, classes, module = scratch / "conda/bin", scratch / "classes", home / "modules/stand-ins"
    module.mkdir()
    host.run(
        tools / "javac", "-proc:none", "--release", "21", "-cp", home / "lib/*", "-d", classes, STAND_INS
    )
    host.run(tools / "jar", "--create", "--file", module / "stand-ins.jar", "-C", classes, ".")
    (module / "plugin-descriptor.properties").write_text(STAND_INS_DESCRIPTOR.format(version))
