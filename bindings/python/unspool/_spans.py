"""Spans, instants and counters, as <unspool/trace.h> takes them."""

import ctypes
import functools
import inspect
import itertools
import numbers
import os
import sys
import threading
from collections.abc import Callable
from ctypes import c_char_p, c_double, c_int, c_size_t, c_uint, c_uint64, c_void_p
from types import FrameType
from typing import Any, NamedTuple, SupportsFloat, TypeVar, cast

from ._library import declare, library
from ._tasks import SUSPENDS, THREADS_OWN_TASK, task_of

_INSTANT, _ASYNC_BEGIN, _ASYNC_END = 0, 5, 7
_NULL, _INT64, _UINT64, _DOUBLE, _STRING, _POINTER, _BOOL = 0, 3, 4, 5, 6, 7, 9
_MAX_ARGUMENTS = 15

_start = declare("trace_start", c_int, c_char_p)
_stop = declare("trace_stop", c_int)
_begin = declare("trace_begin", c_uint64, c_char_p, c_char_p, c_void_p, c_size_t)
_end = declare("trace_end", None, c_uint64, c_void_p, c_size_t)
_event = declare("trace_event", None, c_uint, c_char_p, c_uint64, c_char_p, c_void_p, c_size_t)
_counter = declare("trace_counter", None, c_char_p, c_char_p, c_double)

# Zero while nobody traces.
_gate = ctypes.c_uint32.in_dll(library, "usp_trace_gate") if library else ctypes.c_uint32()
_async_ids = itertools.count(1)
_following: set[int] = set()  # the ids of the open spans that follow a task

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _String(ctypes.Structure):
    _fields_ = [("bytes", c_char_p), ("size", c_size_t)]


class _Value(ctypes.Union):
    _fields_ = [("bits", c_uint64), ("real", c_double), ("string", _String)]


class _Argument(ctypes.Structure):
    """usp_fxt_arg. It keeps the strings that are assigned to it alive."""

    _fields_ = [("name", _String), ("type", c_uint), ("value", _Value)]


def _text(value: object) -> bytes:
    """Never raises, since a program must not start to fail because a recorder has attached."""
    try:
        return value if isinstance(value, bytes) else str(value).encode(errors="backslashreplace")
    except Exception:
        return object.__repr__(value).encode()


def _string(value: object) -> _String:
    text = _text(value)
    return _String(text, len(text))


def _store(argument: _Argument, value: object) -> None:
    if value is None:
        argument.type = _NULL
    elif isinstance(value, bool):
        argument.type, argument.value.bits = _BOOL, value
    elif isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**64:
        argument.type, argument.value.bits = _INT64 if int(value) < 2**63 else _UINT64, int(value)
    elif isinstance(value, numbers.Real) and not isinstance(value, numbers.Rational):
        argument.type, argument.value.real = _DOUBLE, float(value)
    else:
        argument.type, argument.value.string = _STRING, _string(value)


def _encoded(arguments: dict[str, object], label: str, task: int) -> tuple[object, int]:
    """The arguments and, if there is a task and room for it, one more that names it."""
    names_task = task != 0 and len(arguments) < _MAX_ARGUMENTS
    if not arguments and not names_task:
        return None, 0
    array = (_Argument * (len(arguments) + names_task))()
    for argument, (name, value) in zip(array, arguments.items()):
        argument.name = _string(name)
        _store(argument, value)
    if names_task:
        last = array[-1]
        last.name, last.type, last.value.bits = _string(label), _POINTER, task
    return array, len(array)


def _encoded_in(frame: FrameType | None, arguments: dict[str, object]) -> tuple[object, int]:
    """Finding the task takes a walk, and only matters inside a span that follows one."""
    task = (task_of(frame) or THREADS_OWN_TASK) if _following else 0
    return _encoded(arguments, "[in task]", task)


def _too_many(arguments: dict[str, object]) -> TypeError:
    return TypeError(f"an event takes up to {_MAX_ARGUMENTS} arguments, not {len(arguments)}")


def _may_be_suspended(frame: FrameType) -> bool:
    if frame.f_code.co_flags & SUSPENDS:
        return True
    current = getattr(sys.modules.get("greenlet"), "getcurrent", None)
    return current is not None and current().parent is not None


class _Entry(NamedTuple):
    """A block that a span is open around."""

    frame: FrameType
    thread: int
    is_async: bool
    handle: int


class span:
    """A span on the timeline, around a `with` block or each call of a decorated function.

    In a coroutine, generator or greenlet, which may be suspended while others run, it is an async
    span. In a coroutine it also follows the task.
    """

    __slots__ = ("_name", "_arguments", "_open", "_untraced")

    def __init__(self, name: str, /, **arguments: object) -> None:
        if len(arguments) > _MAX_ARGUMENTS:
            raise _too_many(arguments)
        self._name = name
        self._arguments = arguments
        self._open: list[_Entry] = []  # it may be entered again, by recursion or by another task
        self._untraced = 0  # open blocks that began while nobody traced

    def __enter__(self) -> None:
        if not _gate.value:
            self._untraced += 1
            return
        name, frame = _text(self._name), sys._getframe(1)
        if is_async := _may_be_suspended(frame):
            handle = next(_async_ids)
            if task := task_of(frame):
                _following.add(handle)
                arguments = _encoded(self._arguments, "[task]", task)
            else:
                arguments = _encoded_in(None, self._arguments)
            _event(_ASYNC_BEGIN, None, handle, name, *arguments)
        else:
            handle = _begin(None, name, *_encoded_in(frame, self._arguments))
        self._open.append(_Entry(frame, threading.get_ident(), is_async, handle))

    def __exit__(self, *exception: object) -> None:
        entry = self._entry_of(sys._getframe(1)) if self._open else None
        if entry is None:
            self._untraced -= self._untraced > 0
            return
        self._open.remove(entry)
        if entry.is_async:
            _following.discard(entry.handle)
            _event(_ASYNC_END, None, entry.handle, _text(self._name), None, 0)
        else:
            _end(entry.handle, None, 0)

    def _entry_of(self, frame: FrameType) -> _Entry | None:
        """A `with` block is left from the frame that entered it. ExitStack and its kin use two."""
        latest_first = self._open[::-1]
        for entry in latest_first:
            if entry.frame is frame:
                return entry
        if self._untraced:
            return None
        thread = threading.get_ident()
        return next((each for each in latest_first if each.is_async or each.thread == thread), None)

    def __call__(self, function: _Function) -> _Function:
        name, arguments = self._name, self._arguments

        def call(*positional: Any, **named: Any) -> Any:
            with span(name, **arguments):
                return function(*positional, **named)

        def generate(*positional: Any, **named: Any) -> Any:
            with span(name, **arguments):
                return (yield from function(*positional, **named))

        async def wait(*positional: Any, **named: Any) -> Any:
            with span(name, **arguments):
                return await function(*positional, **named)

        if inspect.isasyncgenfunction(function):
            raise TypeError("span cannot decorate an async generator; use `with` inside it")
        wrapper: Callable[..., Any] = call
        if inspect.iscoroutinefunction(function):
            wrapper = wait
        elif inspect.isgeneratorfunction(function):
            wrapper = generate
        return cast(_Function, functools.wraps(function)(wrapper))


def instant(name: str, /, **arguments: object) -> None:
    """Marks a moment on the timeline."""
    if len(arguments) > _MAX_ARGUMENTS:
        raise _too_many(arguments)
    if _gate.value:
        _event(_INSTANT, None, 0, _text(name), *_encoded_in(sys._getframe(), arguments))


def counter(name: str, value: SupportsFloat) -> None:
    """Records a number that changes over time."""
    number = float(value)
    if _gate.value:
        _counter(None, _text(name), number)


def start_trace(path: "str | os.PathLike[str]") -> None:
    """Writes events to a file until stop_trace() or exit. Not needed under `unspool record`."""
    if status := _start(os.fsencode(path)):
        raise OSError(-status, os.strerror(-status), os.fspath(path))


def stop_trace() -> None:
    """Finishes the file that start_trace() began."""
    if status := _stop():
        raise OSError(-status, os.strerror(-status))
