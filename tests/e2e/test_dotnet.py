""".NET is read from its memory, in every version, launched and attached."""

import os
import shutil
from pathlib import Path

import captures
import pytest
from captures import built_by_csc, dotnet, dotnet_host
from chains import assert_chain, record_attached, share_of_line
from harness import UNSPOOL, run
from recordings import assert_survives_garbling, has_run, record

CHAIN = ("Chain.Level1", "Chain.Level2", "Chain.Level3", "Chain.Level4")
SPIN = "Shop.Features.Spin"
NO_RECOMPILING = {**os.environ, "DOTNET_TieredCompilation": "0"}
FIRST_TIER_ONLY = {**os.environ, "DOTNET_OSR_HitLimit": "100000", "DOTNET_TC_CallCounting": "0"}

pytestmark = [pytest.mark.usefixtures("scratch"), pytest.mark.variants]


@pytest.fixture(params=[8, 9, 10])
def version(request):
    return request.param


def feature(version, name, *options, seconds=0.4, **settings):
    return record(*options, "--", *dotnet(version, "features.cs"), name, seconds, **settings)


def test_attached(version, user, mode):
    assert_chain(record_attached(user, dotnet(version), *mode), "Chain.Main", *CHAIN)


@pytest.mark.parametrize("engine", ["pause", "perf"])
def test_launched(version, engine):
    recording = record("--engine", engine, "--", *dotnet(version), 0.7)
    assert_chain(recording, "Chain.Main", *CHAIN)


def test_called_back_from_native_code(version):
    recording = record("--", *dotnet(version), "callback", 0.4)
    assert_chain(recording, "Chain.Compare", "Chain.Level4")
    for stack in recording.whole_stacks():
        assert "Chain.Compare" not in stack or has_run(stack, "Chain.Main", "Chain.Sort")


def test_in_an_exception_handler(version):
    recording = record("--", *dotnet(version), "exceptions", 0.4)
    assert_chain(recording, "Chain.Catch", *CHAIN)


def test_handling_a_null_reference():
    recording = record("--", *dotnet(), "faults", 0.7)
    recording.assert_whole(0.97)
    recording.assert_callers("Chain.Fault", lambda s: has_run(s, "Chain.Main", "Chain.Fault"))
    assert recording.count(lambda s: has_run(s, "Chain.Fault", "[signal]")) > 100


def test_precompiled_code_is_named_and_has_tables(version):
    recording = record("--", *dotnet(version), "library", 0.4, env=NO_RECOMPILING)
    assert_chain(recording, "Chain.Main", "System.Array.Sort")
    assert recording.total("System.Array+SorterGenericArray.IntroSort") > 100
    assert recording.report["inferred"] < 0.5 * recording.total("System.Array.Sort")


def test_generic_methods_have_the_names_of_the_assembly_that_defines_them(version):
    recording = feature(version, "generic")
    sort = ("Shop.Features.Main", "System.Collections.Generic.List`1.Sort")
    count = ("Shop.Features.Main", "Shop.Shelf`1+Row.Count", SPIN)
    recording.assert_callers(SPIN, lambda s: has_run(s, *sort) or has_run(s, *count))
    assert recording.total(sort[1]) > 20 and recording.total(count[1]) > 20


def test_an_async_method_has_its_own_name_and_line(version):
    assert_chain(feature(version, "async"), "Shop.Features.Fetch", SPIN)
    assert share_of_line("Shop.Features.Fetch", "after the await") > 0.8


def test_a_dynamic_method(version):
    recording = feature(version, "dynamic", "--engine", "pause")
    assert_chain(recording, "Shop.Features.Main", "Emitted", "Shop.Features.Even", SPIN)


@pytest.mark.parametrize("engine", ["perf", "auto"])
def test_a_dynamic_method_does_not_get_the_name_of_one_that_had_its_address(version, engine):
    recording = feature(version, "churn", "--engine", engine, seconds=1)
    calls = {
        call for call in recording.calls() if call[0].startswith("Calls") and "Shop" in call[1]
    }
    right = {(f"Calls{name}", f"Shop.Features.{name}") for name in ("Even", "Odd")}
    assert calls <= right
    assert len(calls) >= (0 if engine == "perf" else 2)


def test_an_assembly_that_was_loaded_from_memory(version):
    assert_chain(feature(version, "memory"), "Shop.Features.Main", "Shop.Features.Even", SPIN)


@pytest.mark.parametrize("settings", [FIRST_TIER_ONLY, NO_RECOMPILING], ids=["first", "last"])
def test_lines(version, settings):
    feature(version, "dynamic", env=settings)
    assert share_of_line("Shop.Features.Even", "long Even") > 0.99
    assert share_of_line(SPIN, "the hot line") > (0.9 if settings is NO_RECOMPILING else 0.1)


def test_lines_of_an_embedded_pdb():
    record("--", dotnet_host(10), built_by_csc("features.cs", "embedded"), "dynamic", 0.4)
    assert not Path("features.pdb").exists() and share_of_line(SPIN, "the hot line") > 0.8


@pytest.mark.parametrize("other", ["chain.pdb", "chain.dll"])
def test_a_file_from_another_build_gives_no_lines(other):
    command = captures.dotnet(10, "features.cs")
    built_by_csc("chain.cs")
    shutil.copy(other, "features.pdb")
    assert record("--", *command, "dynamic", 0.2).total(SPIN) > 50
    assert "no lines" in run(UNSPOOL, "report", "--lines", SPIN).stdout


def test_a_version_that_is_not_known_says_so():
    """A copy of .NET 10 that calls itself 12."""
    shutil.copytree(dotnet_host(10).parent, "copy")
    (library,) = Path("copy").rglob("libcoreclr.so")
    library.write_bytes(library.read_bytes().replace(b"@(#)Version 10.", b"@(#)Version 12."))
    recording = record("--", "copy/dotnet", built_by_csc("chain.cs"), 0.3)
    assert recording.result.stderr.count(".NET 12 is not a version that unspool can read") == 1
    assert recording.total("Chain.Main") == 0


def test_damaged_tables_do_no_harm(version):
    assert_survives_garbling(*dotnet(version), "library")
