"""How Python values become the arguments of a probe."""

import ctypes
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, SupportsFloat, SupportsIndex, Union

Argument = Union[str, bytes, SupportsIndex, SupportsFloat, "ctypes._SimpleCData[Any]", None]


class Value(ctypes.Union):
    """usp_value. It keeps a string that is assigned to it alive."""

    _fields_ = [("integer", ctypes.c_int64), ("real", ctypes.c_double), ("string", ctypes.c_char_p)]


class Parameter(NamedTuple):
    c_type: str
    field: str
    convert: Callable[[Any], object]

    def store(self, value: Value, argument: Argument) -> None:
        plain = argument.value if isinstance(argument, ctypes._SimpleCData) else argument
        setattr(value, self.field, self.convert(plain))


def _string(value: object) -> bytes | None:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace")
    if value is None or isinstance(value, bytes):
        return value
    raise TypeError(f"{type(value).__name__} is not a string")


def _integer(c_type: str, bits: int, signed: bool) -> Parameter:
    # With 64 bits, all of them arrive, so the tracer can read them with either sign.
    low = -(1 << bits - 1) if signed or bits == 64 else 0
    end = 1 << bits - (signed and bits < 64)

    def convert(value: SupportsIndex | None) -> int:
        number = 0 if value is None else operator.index(value)
        if not low <= number < end:
            raise OverflowError(f"a value does not fit in {c_type}")
        return number

    return Parameter(c_type, "integer", convert)


_PARAMETERS: dict[type, Parameter] = {
    bool: Parameter("bool", "integer", bool),
    int: _integer("int64_t", 64, True),
    float: Parameter("double", "real", float),
    str: Parameter("char *", "string", _string),
    ctypes.c_float: Parameter("float", "real", float),
    ctypes.c_void_p: _integer("void *", 64, False),
    **{getattr(ctypes, f"c_int{n}"): _integer(f"int{n}_t", n, True) for n in (8, 16, 32, 64)},
    **{getattr(ctypes, f"c_uint{n}"): _integer(f"uint{n}_t", n, False) for n in (8, 16, 32, 64)},
}
_SYNONYMS: dict[type, type] = {
    bytes: str,
    type(None): str,
    ctypes.c_char_p: str,
    ctypes.c_bool: bool,
    ctypes.c_double: float,
}


def parameter_for(kind: type) -> Parameter:
    for base in getattr(kind, "__mro__", ()):
        if known := _PARAMETERS.get(_SYNONYMS.get(base, base)):
            return known
    # NumPy's scalars, for example.
    for protocol, builtin in ((SupportsIndex, int), (SupportsFloat, float)):
        if isinstance(kind, type) and issubclass(kind, protocol):
            return _PARAMETERS[builtin]
    raise TypeError(
        f"a probe cannot pass {kind!r}; use int, float, bool, str, bytes or a ctypes number"
    )
