# The number by which a recorder knows the running task: the end of its stack, which it keeps on
# every thread (tool/runtimes/julia/julia.c). Events carry it as in tool/profile/tasks.h.

const NO_TASK = UInt64(0)
const THREADS_OWN_TASK = UInt64(1)

const TASKS_SHARE_STACKS = Ref(false)

note_stack_sharing() =
    TASKS_SHARE_STACKS[] = get(ENV, "JULIA_COPY_STACKS", "0") ∉ ("0", "no", "")

function task_number()::UInt64
    TASKS_SHARE_STACKS[] && return NO_TASK
    task = current_task()
    isdefined(task, :code) || return THREADS_OWN_TASK
    unused, stack_end = Ref{UInt}(0), Ref{UInt}(0)
    ccall(:jl_active_task_stack, Cvoid, (Any, Ref{UInt}, Ref{UInt}, Ref{UInt}, Ref{UInt}),
          task, unused, unused, unused, stack_end)
    # A stack of its own is whole pages. Without the memory for one, a task borrows its thread's.
    return stack_end[] % 4096 == 0 ? stack_end[] : NO_TASK
end

"Calls `f` with the arguments and, if there is room, one more that names the task."
@inline function with_task(f, label::String, task::UInt64, arguments::NTuple{N,EventArgument}) where {N}
    (task == NO_TASK || N == MAX_EVENT_ARGUMENTS) && return f(arguments)
    return with_arguments(named -> f((arguments..., named...)), (label,), (Ptr{Cvoid}(task),))
end
