"""The fields of a model, by their paths in a manifest. A list has no index, and the keys of a map are `*`."""

from msgspec import inspect


def of(definition):
    """Return the path of every leaf field of a kind's spec."""
    [spec] = (field.type for field in inspect.type_info(definition.model).fields if field.name == "spec")
    return _leaves(spec, ())


def _leaves(info, path):
    match info:
        case (
            inspect.Metadata(type=inner)
            | inspect.VarTupleType(item_type=inner)
            | inspect.UnionType(types=(inner, *_))
        ):
            return _leaves(inner, path)
        case inspect.StructType(fields=fields) if fields:
            return [leaf for field in fields for leaf in _leaves(field.type, (*path, field.encode_name))]
        case inspect.DictType(value_type=inner) if (below := _leaves(inner, (*path, "*")))[1:]:
            return below
    return [".".join(path)]


def changed(spec, changes):
    """Return the spec with these paths set. In a list the first entry changes, and None removes a field."""
    for path, value in changes.items():
        spec = _with(spec, path.split("."), value)
    return spec


def _with(within, path, value):
    if not path:
        return value
    if isinstance(within, list):
        return [_with(within[0], path, value), *within[1:]]
    both = within | {path[0]: _with(within.get(path[0], {}), path[1:], value)}
    return {key: item for key, item in both.items() if item is not None}
