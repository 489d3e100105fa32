"""Busy threads. Each prints its id and the name that it should be shown by, and never ends."""

from __future__ import annotations

import ctypes
import os
import threading

PR_SET_NAME = 15


def work(shown: str | None = None) -> None:
    os.write(
        1, f"{threading.get_native_id()} {shown or threading.current_thread().name}\n".encode()
    )
    while True:
        sum(range(1000))


def name_in_kernel() -> None:
    ctypes.CDLL(None).prctl(PR_SET_NAME, b"told the kernel")
    work("told the kernel")


def rename() -> None:
    threading.current_thread().name = "renamed"
    work()


class Crowded(threading.Thread):
    """With so many attributes, they move to a dictionary of its own."""

    def run(self) -> None:
        for number in range(50):
            setattr(self, f"attribute{number}", number)
        work()


threading.Thread(target=work, name="a name of more than 15 bytes").start()
threading.Thread(target=name_in_kernel).start()
threading.Thread(target=rename).start()
Crowded(name="café").start()
inspected = threading.Thread(target=work, name="線程")
vars(inspected)
inspected.start()
threading.Thread(target=work).start()
