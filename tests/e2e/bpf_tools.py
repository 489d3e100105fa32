"""What the tests of the bpf engine and of static probes need."""

import functools
import re

import pytest
from harness import AS_USER, UNSPOOL, missing, need_root, run

# A prefix that runs a command as an ordinary user who has the two capabilities and no others.
WITH_CAPABILITIES = [*AS_USER, "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]


@functools.cache
def obstacle():
    said = run(UNSPOOL, "record", "--engine", "bpf", "-o", "/dev/null", "true", status=None).stderr
    found = re.search("the bpf engine needs .*", said)
    return found and found[0]


@pytest.fixture
def bpf():
    need_root()
    if obstacle() and "build" in obstacle():
        missing("clang or libbpf")
    if obstacle():
        pytest.skip(obstacle())
