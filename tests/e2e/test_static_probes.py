"""`unspool record --probe`, for the probes that programs were compiled with."""

import re
import signal
from collections import Counter
from pathlib import Path

import pytest
from bpf_tools import WITH_CAPABILITIES, bpf  # noqa: F401
from harness import AS_USER, PROGRAMS, ROOT, TOOLS, UNSPOOL, missing, run, started, tool
from probe_tools import until
from recordings import Recording, as_user
from timeline import ask_perfetto, attached, events_in, finished, records, report, spans_in

HOST = PROGRAMS / "sdt_host"
PYTHON = "/usr/bin/python3"

pytestmark = pytest.mark.usefixtures("scratch", "bpf")


def launch(patterns, *command, options=(), prefix=(), unspool=UNSPOOL):
    """Returns what the recorder said."""
    record = [*prefix, unspool, "record", "-o", "r.fxt", "--probe", patterns, *options]
    return run(*record, "--", *command).stderr


def values_of(name):
    return [list(e.get("args", {}).values()) for e in events_in("r.fxt") if e["name"] == name]


def semaphore_after_a_job(host):
    print(file=host.stdin, flush=True)
    return int(host.stdout.readline())


@pytest.mark.ci
def test_arguments_from_the_first_instant_of_a_command():
    assert "no probe matched" not in launch("host", HOST, "arguments")
    assert values_of("host:numbers") == [[-128, 255, -32768, -(2**31), -(2**63), 42]]
    assert values_of("host:places") == [[-7, -6, 11, 13]]
    texts = ["café", "", 0, "never read", "x" * 999, "x" * 4095 + "…"]
    assert values_of("host:text") == [[text] for text in texts]
    assert [type(value) for [value] in values_of("host:object")] == [int, int]


def assert_a_hundred_ticks(threads):
    ticks = [event for event in events_in("r.fxt") if event["name"] == "host:tick"]
    assert {event["type"] for event in ticks} == {"instant"}
    assert list(Counter(event["tid"] for event in ticks).values()) == [100 // threads] * threads


@pytest.mark.ci
def test_a_hundred_hits_on_threads_old_and_new():
    with started(HOST, "threads") as host:
        host.stdout.readline()
        with attached(host.pid, "--probe", "host:tick") as recorder:
            host.stdin.close()
            recorder.wait(60)
    assert_a_hundred_ticks(threads=4)
    assert not any("probe" in reason for reason in report("r.fxt")["lost"])


@pytest.mark.variants
@pytest.mark.parametrize("mode", ["vfork", "outlive"])
def test_a_hundred_hits_beside_a_vfork_or_after_the_main_thread(mode):
    launch("host:tick", HOST, mode)
    assert_a_hundred_ticks(threads=1)


def test_hits_of_a_childs_new_program_are_recorded_or_their_time_is_counted():
    launch("host:job*", "sh", "-c", f"for i in $(seq 10); do {HOST} jobs 5; done")
    is_counted = any("not yet attached" in reason for reason in report("r.fxt")["lost"])
    assert finished("r.fxt") == {"host:job": 50} or is_counted


def test_a_library_that_fires_as_it_is_loaded():
    launch("host:loaded", "env", HOST, "plugin", PROGRAMS / "libsdt_plugin.so")
    assert len(values_of("host:loaded")) == 3
    assert not any("child" in reason for reason in report("r.fxt")["lost"])


def test_a_child_and_the_stack_at_each_hit():
    launch("host:job*", HOST, "child", options=["--probe-stacks"])
    spans = spans_in(records("r.fxt"))
    assert [(span["name"], span["args"]["arg0"]) for span in spans] == [
        ("host:job", number) for number in range(5)
    ]
    for span in spans:
        stack = span["args"]["stack"].split(";")
        assert stack[0] == "_start" and stack[-3:] == ["main", "run_jobs", "run_job"]
    assert report("r.fxt")["lost"]["milliseconds of probe hits (child was not yet attached)"] > 0


def test_every_hit_is_recorded_or_counted_and_pairs_are_true():
    launch("host:job*", HOST, "jobs", 20000)
    events = events_in("r.fxt")
    assert len(events) + report("r.fxt")["lost"].get("probe hits (ring was full)", 0) == 40000
    assert all(span["args"] == span["end"]["args"] for span in spans_in(events))


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_only_the_targets_are_probed_and_only_meanwhile(ending):
    with started(HOST, "serve") as one, started(HOST, "serve") as two:
        with started(HOST, "serve") as stranger:
            assert [semaphore_after_a_job(host) for host in (one, two, stranger)] == [0, 0, 0]
            with attached(f"{one.pid},{two.pid}", "--probe", "host:job*") as recorder:
                until(lambda: semaphore_after_a_job(two) == 1)
                assert [semaphore_after_a_job(host) for host in (one, stranger)] == [1, 0]
                recorder.send_signal(ending)
                recorder.wait()
            until(lambda: semaphore_after_a_job(one) == semaphore_after_a_job(two) == 0)
    if ending == signal.SIGTERM:
        assert {span["pid"] for span in spans_in(records("r.fxt"))} == {one.pid, two.pid}


def test_an_exec_from_a_second_thread_keeps_its_probes_and_repeats_no_hit():
    record = [UNSPOOL, "record", "-o", "r.fxt", "--probe", "host:job*"]
    with started(*record, "--", HOST, "thread-execs") as host:
        until(lambda: semaphore_after_a_job(host) == 1)
        assert semaphore_after_a_job(host) == 1
        host.stdin.close()
        host.wait()
    assert finished("r.fxt")["host:job"] >= 1
    assert not any(span["parent"] for span in spans_in(records("r.fxt")))


def test_a_process_without_its_main_thread_is_recorded_or_said_to_be_out_of_reach():
    with started(HOST, "thread-serves") as host:
        until(lambda: ") Z" in Path(f"/proc/{host.pid}/stat").read_text())
        with attached(host.pid, "--probe", "host:job*") as recorder:
            semaphore_after_a_job(host)
    assert ("main thread has exited" in recorder.said) != bool(finished("r.fxt"))


@pytest.mark.full
def test_attaching_to_a_busy_program_sees_no_start_without_its_end():
    for _ in range(5):
        with started(HOST, "jobs", 2**60) as host:
            run(
                UNSPOOL, "record", "-o", "r.fxt", "--probe", "host:job*", "-d", 0.01, "-p", host.pid
            )
        assert all("end" in span for span in spans_in(records("r.fxt"))[:-1])


def test_musl_and_static_programs_from_their_first_instant():
    source = ROOT / "tests/programs/sdt_host.c"
    headers = ["-idirafter", "/usr/include/x86_64-linux-gnu", "-idirafter", "/usr/include"]
    build = [tool("musl-gcc"), "-O2", "-D_GNU_SOURCE", *headers, source]
    run(*build, "-static", "-o", "static")
    launch("host:job*", "./static", "jobs", 3)
    assert finished("r.fxt") == {"host:job": 3}
    run(*build, "-o", "dynamic")
    run(*build, "-DPLUGIN", "-shared", "-fPIC", "-o", "plugin.so")
    launch("host:loaded", "./dynamic", "plugin", "./plugin.so")
    assert len(values_of("host:loaded")) == 1  # musl never unloads


def test_the_privilege_is_named_and_is_enough():
    unspool, host = as_user(UNSPOOL, HOST)
    said = launch("host", host, "jobs", 2, prefix=AS_USER, unspool=unspool)
    assert said.count("static probes needs root, or CAP_BPF and CAP_PERFMON") == 1
    said = launch("host", host, "jobs", 2, prefix=WITH_CAPABILITIES, unspool=unspool)
    if re.search("CAP_SYS_ADMIN, before Linux 6.10|perf_event_paranoid is 3", said):
        with_admin = [word.replace("+bpf", "+sys_admin,+bpf") for word in WITH_CAPABILITIES]
        launch("host", host, "jobs", 2, prefix=with_admin, unspool=unspool)
    assert finished("r.fxt") == {"host:job": 2}


def test_python():
    if "gc__start" not in run(UNSPOOL, "probes", PYTHON, status=None).stdout:
        missing("a Python with probes")
    script = "import gc, colorsys; gc.disable(); [gc.collect(1) for _ in range(50)]"
    launch("python:gc*,python:import*", PYTHON, "-c", script)
    spans = Counter((span["name"], span["args"]["arg0"]) for span in spans_in(records("r.fxt")))
    assert spans["python:import__find__load", "colorsys"] == 1 and spans["python:gc", 1] >= 50


@pytest.mark.full
def test_postgresql_shows_each_query_beside_the_samples():
    folders = sorted(TOOLS.glob("postgresql/usr/lib/postgresql/*/bin"))
    programs = folders[-1] if folders else missing("PostgreSQL")
    run(*AS_USER, programs / "initdb", "--no-sync", "-A", "trust", "-U", "test", "data")
    server = [*AS_USER, programs / "postgres", "-D", "data", "-k", Path.cwd(), "-h", ""]
    client = [tool("psql"), "-X", "-h", Path.cwd(), "-U", "test", "postgres"]
    queries = ["select 'é'", "select count(*) from generate_series(1, 2000000)", "select 3"]
    record = [UNSPOOL, "record", "-o", "r.fxt", "--probe", "postgresql:query__*"]
    with started(*record, "--", *server) as recorder:
        try:
            until(lambda: run(*client, "-l", status=None).returncode == 0)
            for query in queries:  # each in a process of its own
                run(*client, "-c", query)
        finally:
            recorder.send_signal(signal.SIGINT)
            recorder.wait(60)

    spans = [span for span in spans_in(records("r.fxt")) if span["name"] == "postgresql:query"]
    assert [span["args"]["arg0"] for span in spans][-3:] == queries
    assert Recording("r.fxt").total("PortalRun") > 20
    [samples_in_query] = ask_perfetto(
        "r.fxt",
        samples=f"""select count(*) from slice s join thread_track t on s.track_id = t.id
            join perf_sample p on p.utid = t.utid and p.ts between s.ts and s.ts + s.dur
            where s.name = 'postgresql:query'
            and extract_arg(s.arg_set_id, 'arg0') = '{queries[1]}'""",
    )["samples"]
    assert int(samples_in_query) > 20
