"""Lists the fields of a settings class, for loading, explaining and documenting them."""

from functools import cache
from typing import Any, NamedTuple

from msgspec import NODEFAULT, inspect


class Field(NamedTuple):
    name: str
    type: inspect.Type  # Without its metadata, and without None.
    default: Any
    about: str
    risky: bool


@cache
def fields_of(struct: type) -> dict[str, Field]:
    info = inspect.type_info(struct)
    assert isinstance(info, inspect.StructType)
    found = {}
    for field in info.fields:
        meta = field.type if isinstance(field.type, inspect.Metadata) else None
        about = (meta.extra_json_schema or {}).get("description", "") if meta else ""
        risky = bool(meta and (meta.extra or {}).get("risky"))
        default = None if field.default is NODEFAULT else field.default
        found[field.name] = Field(field.name, _bare(field.type), default, about, risky)
    return found


def is_table(kind: inspect.Type) -> bool:
    return isinstance(kind, inspect.DictType | inspect.StructType)


def _bare(kind: inspect.Type) -> inspect.Type:
    if isinstance(kind, inspect.Metadata):
        return _bare(kind.type)
    if isinstance(kind, inspect.UnionType):
        real = [each for each in kind.types if not isinstance(each, inspect.NoneType)]
        return _bare(real[0]) if len(real) == 1 else kind
    return kind
