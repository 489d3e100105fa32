"""Providers and probes."""

import ctypes
import errno
import warnings
import weakref
from ctypes import c_bool, c_char_p, c_int, c_uint, c_void_p
from typing import Any

from ._arguments import Argument, Parameter, Value, parameter_for
from ._library import available, declare

_USP_LAZY = 1
_USP_FILE = 2

_provider_new = declare("provider_new", c_void_p, c_char_p, c_uint)
_provider_free = declare("provider_free", None, c_void_p)
_provider_load = declare("provider_load", c_int, c_void_p)
_provider_publish = declare("provider_publish", c_int, c_void_p)
_provider_unload = declare("provider_unload", c_int, c_void_p)
_probe_new = declare("probe_new", c_void_p, c_void_p, c_char_p, c_char_p)
_probe_error = declare("probe_error", c_char_p)
_probe_is_enabled = declare("probe_is_enabled", c_bool, c_void_p)
_probe_fire_values = declare("probe_fire_values", None, c_void_p, c_void_p)


# So that probe() and query() use a Provider that the program has made, with its options.
_providers: "weakref.WeakValueDictionary[str, Provider]" = weakref.WeakValueDictionary()


def _encoded(name: str) -> bytes:
    # A NUL would end the name early; the library refuses this in its place.
    return name.replace("\0", "?").encode(errors="replace")


def _checked(handle: int | None) -> int | None:
    if handle is None and available():
        kind = MemoryError if ctypes.get_errno() == errno.ENOMEM else ValueError
        raise kind(_probe_error().decode())
    return handle


class Provider:
    """A named group of probes. It lasts while it or one of its probes is referred to.

    Tracers do not see the probes of a `lazy` one until someone asks. `file` is for perf.
    """

    def __init__(self, name: str, *, lazy: bool = False, file: bool = False) -> None:
        self.name = name
        self.error: str | None = None
        """Why the last load() or publish() returned False."""
        self._handle = _checked(_provider_new(_encoded(name), lazy * _USP_LAZY | file * _USP_FILE))
        self._was_loaded = False
        _providers.setdefault(name, self)
        # Not at exit, when daemon threads may still be firing.
        weakref.finalize(self, _provider_free, self._handle).atexit = False

    def probe(self, name: str, /, *unnamed: type, **named: type) -> "Probe":
        """Adds a probe, before or after load(), with arguments of these types."""
        parameters = [parameter_for(kind) for kind in (*unnamed, *named.values())]
        types = [parameter.c_type for parameter in parameters]
        labels = [""] * len(unnamed) + list(named)

        def define(words: list[str]) -> Any:
            return _probe_new(self._handle, _encoded(name), _encoded(", ".join(words)))

        # A Python name may be a keyword in C, and then the arguments go unnamed.
        handle = define([f"{type} {label}" for type, label in zip(types, labels)]) or define(types)
        return Probe(self, name, _checked(handle), parameters, tuple(named))

    def load(self) -> bool:
        """Publishes the probes, or lets tracers ask for lazy ones. False where it cannot."""
        return self._outcome(_provider_load(self._handle))

    def publish(self) -> bool:
        """Loads the provider and publishes it now, even if it is lazy."""
        return self._outcome(_provider_publish(self._handle))

    def unload(self) -> None:
        """Turns the probes off until the next load()."""
        _provider_unload(self._handle)

    def _outcome(self, status: int | None) -> bool:
        self._was_loaded = True
        if not available():
            self.error = "libunspool was not found; set UNSPOOL_LIBRARY to its path"
        else:
            self.error = _probe_error().decode() if status else None
        return self.error is None


class Probe:
    """One probe, as made by Provider.probe()."""

    __slots__ = ("provider", "name", "_handle", "_gate", "_parameters", "_labels", "_warned")

    def __init__(
        self,
        provider: Provider,
        name: str,
        handle: int | None,
        parameters: list[Parameter],
        labels: tuple[str, ...],
    ) -> None:
        self.provider = provider
        self.name = name
        self._handle = handle
        # A probe's first word points to a gate that is zero while it is off.
        self._gate: Any = ctypes.POINTER(ctypes.c_uint32).from_address(handle) if handle else (0,)
        self._parameters = parameters
        self._labels = labels
        self._warned = False

    @property
    def enabled(self) -> bool:
        """Whether a tracer is attached."""
        return self._gate[0] != 0 and bool(_probe_is_enabled(self._handle))

    def fire(self, *arguments: Argument) -> None:
        """Fires the probe if it is enabled."""
        if len(arguments) != len(self._parameters):
            raise TypeError(
                f"probe {self.provider.name}:{self.name} takes {len(self._parameters)} arguments, "
                f"not {len(arguments)}"
            )
        if self._gate[0] and _probe_is_enabled(self._handle):
            self._fire(arguments)

    def _fire(self, arguments: tuple[Argument, ...]) -> None:
        values = (Value * len(arguments))()
        try:
            for value, argument, parameter in zip(values, arguments, self._parameters):
                parameter.store(value, argument)
        except Exception as error:
            # Not raised, since a program must not start to fail because a tracer has attached.
            if not self._warned:
                self._warned = True
                message = f"probe {self.provider.name}:{self.name} skips hits: {error}"
                try:
                    warnings.warn(message, RuntimeWarning, stacklevel=3)
                except RuntimeWarning as warning:  # under -W error
                    warnings.showwarning(warning, RuntimeWarning, __file__, 0)
        else:
            _probe_fire_values(self._handle, values)


_implicit: dict[tuple[str, str], Probe] = {}


def _define(provider: str, name: str, unnamed: list[type], named: dict[str, type]) -> Probe:
    owner = _providers.get(provider) or Provider(provider)
    defined = _implicit.setdefault((provider, name), owner.probe(name, *unnamed, **named))
    if not owner._was_loaded:
        owner.load()
    return defined


def probe(provider: str, name: str, /, *unnamed: Argument, **named: Argument) -> None:
    """Fires provider:name. The first call defines it, with the types of these values."""
    known = _implicit.get((provider, name)) or _define(
        provider,
        name,
        [type(value) for value in unnamed],
        {label: type(value) for label, value in named.items()},
    )
    if known._gate[0] and named.keys() == set(known._labels):
        named = {label: named[label] for label in known._labels}
    known.fire(*unnamed, *named.values())


def query(provider: str, name: str, /, *unnamed: type, **named: type) -> bool:
    """Whether a tracer is attached to provider:name, which is defined with these types if new."""
    known = _implicit.get((provider, name)) or _define(provider, name, list(unnamed), named)
    return known.enabled
