"""Generators of the repository's derived files. Each module's `files` returns their text by path."""

import json

import yaml

NOTICE = "Written by `./dev generate`. Change the source, not this file."


class _Dumper(yaml.SafeDumper):
    """A YAML dumper that writes multi-line strings as literal blocks."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(data: object) -> str:
    # By way of JSON, so that shared values are not written as anchors.
    return yaml.dump(json.loads(json.dumps(data)), Dumper=_Dumper, sort_keys=False, width=1000)


def as_json(data: object) -> str:
    return json.dumps(data, indent=2) + "\n"
