"""Code that rewrites its return address or leaves its stack has true callers, or a label."""

import os

import pytest
from harness import ROOT, missing, run, tool
from recordings import is_whole, record

pytestmark = pytest.mark.usefixtures("scratch")

# The only functions that call each one. None stands for the start of a stack.
CALLERS = {
    "repeat": {"main"},
    "catcher": {"repeat"},
    "rethrower": {"catcher"},
    "cleaner": {"rethrower"},
    "thrower": {"cleaner"},
    "__cxa_throw": {"thrower"},
    "__cxa_rethrow": {"rethrower"},
    "_Unwind_Resume_or_Rethrow": {"__cxa_rethrow"},
    # The last is for a tail call in LLVM's unwinder.
    "_Unwind_RaiseException": {"__cxa_throw", "_Unwind_Resume_or_Rethrow", "__cxa_rethrow"},
    "_Unwind_Resume": {"cleaner", "rethrower"},
    "jump_target": {"repeat"},
    "jumped_over": {"jump_target"},
    "jumper": {"jumped_over"},
    "longjmp": {"jumper"},
    "__longjmp": {"longjmp"},
    "context_resume": {"repeat"},
    "context_body": {"__start_context"},
    "context_yield": {"context_body"},
    "swapcontext": {"context_resume", "context_yield"},
    "context_getter": {"repeat"},
    "context_setter": {"context_getter"},
    "setcontext": {"context_setter"},
    "fiber_resume": {"repeat"},
    "fiber_body": {None},
    "fiber_yield": {"fiber_body"},
    "fiber_switch": {"fiber_resume", "fiber_yield"},
    "pointer_caller": {"repeat"},
    "pointee": {"pointer_caller"},
}
LLVM_UNWINDER = "/usr/lib/llvm-14/lib/libunwind.so.1"


def record_steps(source, flags, *arguments):
    """A recording with samples at each instruction. No inlined call is shown in it."""
    programs = ROOT / "tests/programs"
    run(tool("g++"), "-O2", programs / source, programs / "stepper.c", *flags, "-o", "program")
    return record("-F", 10000, "--", "./program", *arguments)


def assert_possible(recording, callers):
    for stack in recording.stacks:
        calls = zip((None, *stack), stack) if is_whole(stack) else zip(stack[1:], stack[2:])
        assert all(caller in callers.get(callee, {caller}) for caller, callee in calls), ";".join(
            stack
        )


def record_way(way, *flags):
    recording = record_steps("jumps.cpp", flags, way)
    assert_possible(recording, CALLERS)
    recording.assert_whole(0.8)
    return recording


@pytest.mark.variants
@pytest.mark.parametrize(
    "way, leaver",
    [
        ("throw", "_Unwind_RaiseException"),
        ("longjmp", "__longjmp"),
        ("swapcontext", "swapcontext"),
        ("setcontext", "setcontext"),
        ("fiber", "fiber_switch"),
    ],
)
@pytest.mark.parametrize("flags", [["-O2"], ["-O0", "-static"]], ids=["optimised", "plain"])
def test_no_stack_is_impossible(way, leaver, flags):
    recording = record_way(way, *flags)
    assert recording.count(lambda stack: leaver in stack and is_whole(stack)) > 0


def test_a_place_to_clean_up_is_not_taken_for_a_return_address():
    recording = record_steps("throws.cpp", [])
    chain = ("main", "catcher", "middle", "thrower", "__cxa_throw", "_Unwind_RaiseException")
    callers = {callee: {caller} for caller, callee in zip(chain, chain[1:])}
    assert_possible(recording, {**callers, "_Unwind_Resume": {"middle"}})
    recording.assert_whole(0.98)


@pytest.mark.full
def test_a_throw_through_llvms_unwinder():
    library = LLVM_UNWINDER if os.path.exists(LLVM_UNWINDER) else missing("LLVM's libunwind")
    record_way("throw", "-Wl,--no-as-needed", library)


def test_a_retpoline_is_under_its_caller():
    recording = record_way("pointer", "-mindirect-branch=thunk", "-mfunction-return=thunk")
    in_thunks = [stack for stack in recording.whole_stacks() if "_thunk" in stack[-1]]
    in_thunks = [stack for stack in in_thunks if stack[0] != "[kernel]"]
    assert in_thunks and all("main" in stack for stack in in_thunks)
