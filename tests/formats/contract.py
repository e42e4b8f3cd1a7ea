"""The names and types that a source tree stores and sends. As a program, it prints those of `pilotage` as JSON.

JSON keys come from attribute names, Event reasons from class names, and pods run modules by name. So a
rename can change a format. This module finds all three without naming a module, and so runs on any release.
"""

import ast
import gc
import importlib
import json
import re
from pathlib import Path

import msgspec
from msgspec import inspect

import pilotage

SOURCE = Path(pilotage.__file__).parent
# Each format, by a few fields that only its model has.
MODELS = {
    "backup: jobs": "take tidy choose -run",
    "backup: report": "run claims take",
    "backup: envelope": "format sha256 content",
    "backup: part": "files details",
    "backup: restore": "format chosen wanted",
    "federation: template annotation": "body generation format",
    "pod: environment": "pod_uid pod_ip",
    "rotation annotation": "format by",
    "mysql: orders": "settings accounts handover",
    "mysql: report": "epoch followers",
    "mysql: election record": "format epoch voters acks",
    "mysql: record": "format source epoch",
    "mysql: notes": "format intact led",
    "mysql: peer message": "signal password",
    "mysql: archive head": "gtids missing until",
    "mysql: archive segment": "previous gtids file",
    "search: orders": "setup steering",
    "search: report": "setup survey",
    "search: record": "format draining released",
    "search: steering setting": "format excluded was",
    "search: remotes setting": "format names",
    "search: restore setting": "format backup done -chosen",
    "cassandra: orders": "seeds task accounts",
    "cassandra: report": "volume sight",
    "cassandra: record": "format nodes task",
    "cassandra: volume note": "format volume tokens",
    "cassandra: backup details": "host_id tokens tables",
    "cassandra: peer message": "joined owners down",
    "mysql: account attributes": "format password grants settled",
    "mysql: backup point": "before after time",
    "backup: listing": "backups unreadable",
}


def _modules():
    for path in sorted(SOURCE.rglob("*.py")):
        if path.stem != "__main__":
            name = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
            yield importlib.import_module(name.removesuffix(".__init__"))


def _structs():
    found = (value for module in _modules() for value in vars(module).values() if isinstance(value, type))
    return {cls for cls in found if issubclass(cls, msgspec.Struct) and cls.__module__.startswith("pilotage")}


def _model(structs, label, words):
    wanted = {word for word in words.split() if not word.startswith("-")}
    unwanted = {word[1:] for word in words.split() if word.startswith("-")}
    fields = {cls: set(cls.__struct_fields__) for cls in structs}
    found = [cls for cls in structs if wanted <= fields[cls] and not unwanted & fields[cls]]
    assert len(found) == 1, f"The fields of '{label}' fit {found}."
    return found[0]


def _keys(kind, path=""):
    """Yield a line for each value within this type: its path in the JSON, and its type or its default."""
    match kind:
        case inspect.Metadata():
            yield from _keys(kind.type, path)
        case inspect.StructType():
            for field in kind.fields:
                yield from _keys(field.type, f"{path}.{field.encode_name}")
                if isinstance(field.default, str | int | float):  # An omitted value means this.
                    yield f"{path}.{field.encode_name} = {field.default!r}"
        case inspect.UnionType():
            for choice in kind.types:
                yield from _keys(choice, path)
        case inspect.CollectionType():
            yield from _keys(kind.item_type, f"{path}[]")
        case inspect.TupleType():
            for index, item in enumerate(kind.item_types):
                yield from _keys(item, f"{path}[{index}]")
        case inspect.DictType():
            yield from _keys(kind.value_type, f"{path}.*")
        case inspect.LiteralType():
            yield from (f"{path}: {value!r}" for value in kind.values)
        case _:
            yield f"{path}: {type(kind).__name__.removesuffix('Type')}"


def _texts():
    """Return every string in the source that is not a docstring."""
    texts = set()
    for path in SOURCE.rglob("*.py"):
        if path.relative_to(SOURCE).parts[0] != "lab":
            nodes = list(ast.walk(ast.parse(path.read_text())))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            texts |= {
                node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings
            }
    return {text for text in texts if isinstance(text, str)}


def describe():
    structs, texts = _structs(), _texts()
    models = {label: _model(structs, label, words) for label, words in MODELS.items()}
    models |= {
        f"resource: {cls.__name__}": cls
        for cls in structs
        if cls.__module__.startswith("pilotage.api.")
        and {"metadata", "spec", "status"} <= {*cls.__struct_fields__}
    }
    actions = {cls.__name__ for cls in structs if any(base.__name__ == "Action" for base in cls.__mro__[1:])}
    figures = (value for value in gc.get_objects() if type(value).__name__ == "Figure" and value.help)
    programs = (
        path for path in SOURCE.rglob("*.py") if path.stem == "__main__" or "__main__" in path.read_text()
    )
    found = {label: _keys(inspect.type_info(cls)) for label, cls in models.items()} | {
        "reasons and states": actions | {text for text in texts if re.fullmatch(r"([A-Z][a-z]+){2,}", text)},
        "labels and annotations": {text for text in texts if re.fullmatch(r"pilotage\.dev/[\w-]+", text)},
        "files": {text for text in texts if re.fullmatch(r"[\w-]+\.json", text)},
        "metrics": (f"{figure.name} {figure.type} {sorted(figure.labels)}" for figure in figures),
        "programs in pods": (
            str(path.relative_to(SOURCE))
            for path in programs
            if path.relative_to(SOURCE).parts[0] in ("engines", "backup")
        ),
    }
    return {label: sorted(set(lines)) for label, lines in sorted(found.items())}


if __name__ == "__main__":
    print(json.dumps(describe(), indent=1))
