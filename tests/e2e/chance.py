"""Samples are random, so among a thousand tests one or two miss a count or a share by chance.

A test is run once more if all that it missed was a bound on a number (`pytest.approx` is one), or
on the labels of its incomplete stacks. A wrong frame, text or status is an inequality of another
kind, and is final.
"""

import operator

import pytest
from _pytest.python_api import ApproxBase
from _pytest.runner import runtestprotocol

BOUNDS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
OTHERS = {
    "==": operator.eq,
    "!=": operator.ne,
    "is": operator.is_,
    "is not": operator.is_not,
    "in": lambda item, items: item in items,
    "not in": lambda item, items: item not in items,
}

misses = []  # for each false comparison of the assertion that failed, whether it is a bound
repeated = []


class Labels(frozenset):
    """Reasons why stacks are incomplete."""


def pytest_assertrepr_compare(op, left, right):
    if not (BOUNDS | OTHERS)[op](left, right):  # pytest also explains those that held
        is_bound = op in BOUNDS and isinstance(left, (int, float, Labels))
        misses.append(is_bound or isinstance(right, ApproxBase))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    misses.clear()
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    failures = [report for report in reports if report.failed]
    if [report.when for report in failures] == ["call"] and misses and all(misses):
        item.user_properties.append(("missed", failures[0].longrepr.reprcrash.message[:200]))
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_runtest_logreport(report):
    missed = dict(report.user_properties).get("missed")
    if missed and report.when == "call":
        repeated.append(f"REPEATED {report.nodeid} - {missed.splitlines()[0]}")


def pytest_terminal_summary(terminalreporter):
    for line in repeated:
        terminalreporter.write_line(line)
