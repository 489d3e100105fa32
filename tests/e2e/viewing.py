"""Runs `unspool view` where it can open no browser."""

import contextlib
import os
import subprocess

from harness import UNSPOOL, started


def headless(**variables):
    unwanted = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return {key: value for key, value in os.environ.items() if key not in unwanted} | variables


@contextlib.contextmanager
def viewing(*arguments, **variables):
    """The process, with its address as `.url`."""
    options = {"stderr": subprocess.PIPE, "env": headless(**variables)}
    with started(UNSPOOL, "view", *arguments, **options) as server:
        server.url = server.stdout.readline().strip()
        yield server
