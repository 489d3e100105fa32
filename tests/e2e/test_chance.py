"""Which failures are given a second run."""

import re
import sys
from pathlib import Path

from harness import ROOT, run

REPEATED = [
    "5 > 9",
    "'a' == 'a' and 5 > 9",
    "5 == pytest.approx(9)",
    "Labels('ab') <= {'a'}",
]
FINAL = [
    "'a' == 'b' and 5 > 9",
    "9 > 5 and 'a' in 'b'",
    "9 > 5 and 'a' == 'a' and all([False])",
    "'a' == 'b' or 5 > 9",
    "(5 > 9) == True",
    "{'a', 'b'} <= {'a'}",
    "wait_until(lambda: False, 0)",
]


def test_only_a_missed_bound_is_repeated(scratch):
    source = "import pytest\nfrom chance import Labels\nfrom recordings import wait_until\n"
    for number, check in enumerate(REPEATED + FINAL):
        source += f"def test_{number}(): assert {check}\n"
    Path("test_cases.py").write_text(source)
    environment = {"PYTHONPATH": f"{ROOT}/tests/e2e", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    said = run(sys.executable, "-Bm", "pytest", "-p", "chance", env=environment, status=1).stdout
    assert re.findall(r"^REPEATED \S+_(\d+) ", said, re.M) == [f"{n}" for n in range(len(REPEATED))]
    assert f"{len(REPEATED + FINAL)} failed" in said
