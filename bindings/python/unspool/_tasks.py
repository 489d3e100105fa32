"""The number by which a recorder knows the running task (tool/runtimes/cpython/task.h)."""

import ctypes
import inspect
import sys
from types import FrameType

SUSPENDS = inspect.CO_COROUTINE | inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_AWAITS = inspect.CO_COROUTINE | inspect.CO_ITERABLE_COROUTINE | inspect.CO_ASYNC_GENERATOR

THREADS_OWN_TASK = 1

# These are the versions whose frames a recorder reads. From 3.11, a frame object starts with f_back
# and then f_frame, the interpreter's own frame. Before, it is that frame.
_IS_READ = sys.implementation.name == "cpython" and (3, 10) <= sys.version_info < (3, 16)
_F_FRAME = object.__basicsize__ + ctypes.sizeof(ctypes.c_void_p) if _IS_READ else 0


def task_of(frame: FrameType | None) -> int:
    """The task that a running frame is part of, or 0."""
    first = None
    while frame is not None and _IS_READ:
        flags = frame.f_code.co_flags
        if flags & _AWAITS:
            first = frame
        elif first is not None and not flags & SUSPENDS:
            break
        frame = frame.f_back
    if first is None:
        return 0
    if sys.version_info < (3, 11):
        return id(first)
    return ctypes.c_size_t.from_address(id(first) + _F_FRAME).value
