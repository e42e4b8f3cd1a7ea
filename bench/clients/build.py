"""Fetches and builds what the clients need. As a program it fills the cache, which the lab has no network for."""

import shutil
import sys
from pathlib import Path

from pilotage.install import cache, conda, host, maven

HERE = Path(__file__).parent
JARS = ("com.zaxxer:HikariCP:7.0.2", "com.mysql:mysql-connector-j:9.5.0", "org.slf4j:slf4j-api:2.0.17")
GO, GO_DRIVER = "go-nocgo 1.25.*", "github.com/go-sql-driver/mysql@v1.9.3"
SQLALCHEMY = "sqlalchemy==2.0.44"


def python():
    def fill(folder):
        host.run(sys.executable, "-m", "uv", "pip", "install", "--quiet", "--target", folder, SQLALCHEMY)

    folder = cache.entry("bench-sqlalchemy", SQLALCHEMY, fill)
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-P", HERE / "python.py"]


def hikari():
    host.require_packages({"javac": "default-jdk-headless"})
    folder = cache.entry("bench-hikari", JARS, lambda folder: maven.fetch(JARS, folder))
    return ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{folder}/*", HERE / "Hikari.java"]


def go():
    def fill(folder):
        conda.install([GO], folder / "go")
        (module := folder / "module").mkdir()
        shutil.copy(HERE / "pool.go", module)
        tool = ("env", "-u", "GOROOT", "CGO_ENABLED=0", folder / "go/bin/go", "-C", module)
        for command in (("mod", "init", "pool"), ("get", GO_DRIVER), ("build", "-o", "../pool")):
            host.run(*tool, *command)
        shutil.rmtree(folder / "go")

    return [cache.entry("bench-go", [GO, GO_DRIVER, (HERE / "pool.go").read_text()], fill) / "pool"]


if __name__ == "__main__":
    for build in (python, hikari, go):
        build()
