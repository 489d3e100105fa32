from harness import UNSPOOL, run


def test_unknown_verb_is_one_line():
    result = run(UNSPOOL, "frobnicate", status=2)
    assert result.stderr.count("\n") == 1 and "frobnicate" in result.stderr


def test_output_that_cannot_be_written_is_a_failure():
    result = run("sh", "-c", f"'{UNSPOOL}' --help >/dev/full", status=1)
    assert "No space left" in result.stderr
