"""What the command says of itself."""

import re

from harness import ROOT, UNSPOOL, run

VERSION = re.search(r"unspool VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]


def verbs():
    return re.findall(r"^  (\w+) +[A-Z]", run(UNSPOOL, "--help").stdout, re.M)


def options(verb):
    """Each spelling of each option, to its argument or ""."""
    argument = r"[A-Z][^a-z ]*(?:\.d)?|\w+(?:\|\w+)+"
    label = rf"^  (-[\w-]+)(?:, (--[\w-]+))?(?: ({argument})|\[=\w+\])?(?: |$)"
    found = re.findall(label, run(UNSPOOL, verb, "--help").stdout, re.M)
    return {name: argument for *names, argument in found for name in names if name}
