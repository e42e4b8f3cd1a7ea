"""Artifacts from Maven Central, fetched by Maven itself so that its mirrors and proxies apply."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import cache, host

PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
FIELDS = ("groupId", "artifactId", "version", "type", "classifier")
PROJECT = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>pilotage</groupId><artifactId>fetch</artifactId><version>0</version><packaging>pom</packaging>
  <dependencies>{}</dependencies>
</project>
"""
EXCLUDE_ALL = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"


def fetch(coordinates: Sequence[str], target: Path, *, dependencies: bool = False) -> None:
    """Put each `group:artifact:version[:type[:classifier]]` in `target`, as `artifact-version.type`."""
    host.require_packages({"mvn": "maven"})
    host.say(f"Fetching from Maven Central: {', '.join(coordinates)}")
    # The local repository takes one writer at a time.
    with tempfile.TemporaryDirectory() as folder, cache.locked(cache.folder("maven") / ".lock"):
        pom = Path(folder, "pom.xml")
        pom.write_text(
            PROJECT.format("".join(_dependency(coordinate, dependencies) for coordinate in coordinates))
        )
        log = Path(folder, "log")
        log.touch()
        try:
            host.run(
                *("mvn", "--batch-mode", "--quiet", "--file", pom, "--log-file", log),
                f"-Dmaven.repo.local={cache.folder('maven/repository')}",
                f"-DoutputDirectory={target.resolve()}",
                "-DincludeScope=runtime",
                f"{PLUGIN}:copy-dependencies",
            )
        except Refusal as error:
            # Maven gives its reason first, and then advice.
            reason = log.read_text().partition("\n")[0]
            raise Refusal(f"Cannot fetch from Maven Central: {reason or error}") from error


def _dependency(coordinate: str, transitive: bool) -> str:
    parts = zip(FIELDS, coordinate.split(":"), strict=False)
    fields = "".join(f"<{name}>{value}</{name}>" for name, value in parts)
    return f"<dependency>{fields}{'' if transitive else EXCLUDE_ALL}</dependency>"
