"""--measure, in every view."""

import json

import pytest
from harness import UNSPOOL, run
from made_up import leaky

MB = 10**6


def report(*options):
    return json.loads(run(UNSPOOL, "report", "--json", *options).stdout)


def folded(*options):
    lines = run(UNSPOOL, "export", "--format", "folded", *options).stdout.splitlines()
    return {stack: int(count) for stack, _, count in (line.rpartition(" ") for line in lines)}


PARSE, CHURN, LEAK = "main;parse", "serve;churn", "serve;leak"


@pytest.mark.parametrize(
    "options, expected",
    [
        ("allocated", {PARSE: 300, CHURN: 200, LEAK: 10}),
        ("allocated --thread worker*", {CHURN: 200, LEAK: 10}),
        ("allocated --span request", {PARSE: 100}),
        ("allocated --focus leak --hide leak", {"serve": 10}),
        ("allocated --from 0.5 --to 0.65", {PARSE: 200, CHURN: 100}),
        ("live", {LEAK: 10}),
        ("live --to 0.7", {CHURN: 200}),
        ("live --to 0.75", {CHURN: 100}),
        ("live --from 0.69 --to 0.75", {CHURN: 20}),
        ("live --from 0.9", {LEAK: 5}),
        ("live --focus churn", {}),
    ],
)
def test_bytes_follow_the_filters(scratch, options, expected):
    leaky().write()
    options = ["--measure", *options.split()]
    assert folded(*options) == {stack: count * MB for stack, count in expected.items()}
    found = report(*options)
    assert found["bytes"] == sum(found["activities"].values()) == sum(expected.values()) * MB
