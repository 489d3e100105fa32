"""Reads the files of a recording that was made with --every."""

import re
from pathlib import Path

from harness import UNSPOOL, run
from recordings import Recording


def files(folder="."):
    return sorted(Path(folder).glob("*-*Z.fxt"))


def periods(folder="."):
    """Each file, having checked that it is finished and private."""
    for path in files(folder):
        assert run(UNSPOOL, "report", path).stderr == ""
        assert path.stat().st_mode & 0o777 == 0o600
    return [Recording(path) for path in files(folder)]


def samples_taken(said):
    return int(re.search(r"(\d+) samples in", said)[1])


def samples_lost(said, reason):
    return int(re.search(rf"(\d+) lost: {reason}", said)[1])
