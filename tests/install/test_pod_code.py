"""A database pod gets the code of the programs that run in pods, and no other."""

import re
import tarfile
from pathlib import Path

import grimp
import pytest

import pilotage
from pilotage.install import image, image_python, pod_code

ENGINES = ("mysql", "search", "cassandra")
PROGRAMS = (
    *(
        f"pilotage.engines.{name}.{part}"
        for name in ENGINES
        for part in ("pilot.__main__", "shell", "ledger")
    ),
    "pilotage.engines.mysql.dump.__main__",
    "pilotage.engines.mysql.partial.__main__",
    "pilotage.engines.mysql.superuser",
    "pilotage.backup.listing",
    "pilotage.verifier",
)
NOT_FOR_PODS = (
    r"(cli|lab|install|operator|cluster|controller|federation|backup/controller|engines/\w+/operator)/"
)
SOURCES = image.package_files(Path(pilotage.__file__).parent)


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    """The content of each file in the image's layer of code, by path. Compiling would need the image's Python."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PILOTAGE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(image_python, "compile_bytecode", lambda folder, tree: None)
        with tarfile.open(image._code_layer().path) as tar:
            return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


@pytest.fixture(scope="module")
def copied(layer):
    """The package's files in the folder that a pod's init container copies."""
    return files_under(layer, f"opt/pilotage/runtime/{image_python.SITE_PACKAGES}/pilotage/")


def files_under(layer, folder):
    return {path.removeprefix(folder): content for path, content in layer.items() if path.startswith(folder)}


def import_closure(programs):
    """Return the programs, all that they import even lazily, and the packages of those modules."""
    graph = grimp.build_graph("pilotage", cache_dir=None)
    for module in graph.modules - {"pilotage"}:
        graph.add_import(importer=module, imported=module.rpartition(".")[0])
    return set(programs).union(*map(graph.find_upstream_modules, programs))


def test_pods_get_exactly_the_modules_that_their_programs_import(copied):
    modules = {
        f"pilotage/{path}".removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for path in copied
        if path.endswith(".py")
    }
    assert modules == import_closure(PROGRAMS)


def test_pods_get_nothing_of_the_operator_or_the_tools(copied):
    assert [path for path in copied if re.match(NOT_FOR_PODS, path)] == []


def test_no_code_in_pods_imports_by_a_computed_name(copied):
    """Neither the selection nor grimp would see such an import."""
    assert [
        path for path, content in copied.items() if re.search(rb"import_module|__import__", content)
    ] == []


def test_every_program_of_an_engine_is_in_pods(copied):
    programs = {
        path for path in SOURCES if path.startswith(("engines/", "backup/")) and b"__main__" in SOURCES[path]
    }
    programs |= {path for path in SOURCES if path.endswith("/__main__.py")}
    assert programs <= copied.keys()


def test_the_entrypoint_finds_the_whole_package_first(layer):
    [python_path] = (setting for setting in image.CONFIG["Env"] if setting.startswith("PYTHONPATH="))
    assert files_under(layer, f"{python_path.removeprefix('PYTHONPATH=/')}/pilotage/") == SOURCES
    assert not {"-I", "-E"} & set(image.CONFIG["Entrypoint"])  # Either would ignore PYTHONPATH.


def test_lazy_and_relative_imports_and_data_files_are_followed():
    needed = {
        "__init__.py": b"",
        "backup/__init__.py": b"import pilotage.errors",
        "backup/listing.py": b"def main():\n    from . import lazy",
        "backup/lazy.py": b"from ..api.times import parse",
        "backup/tables/a.json": b"{}",
        "api/__init__.py": b"",
        "api/times.py": b"import json",
        "errors.py": b"",
    }
    others = {"api/unused.py": b"", "cli/__init__.py": b"import pilotage.api", "cli/help.txt": b""}
    assert pod_code.select(needed | others) == needed
