# Events on the timeline, as <unspool/trace.h> takes them.

const TRACE_GATE = Ref{Ptr{UInt32}}(C_NULL)

find_trace_gate() = TRACE_GATE[] = available() ? Libdl.dlsym(LIBRARY[], :usp_trace_gate) : C_NULL

@inline is_tracing()::Bool = TRACE_GATE[] != C_NULL && unsafe_load(TRACE_GATE[], :monotonic) != 0

@enum EventType::Cuint INSTANT = 0 ASYNC_BEGIN = 5 ASYNC_END = 7
@enum ArgumentType::Cuint INT64 = 3 UINT64 = 4 DOUBLE = 5 STRING = 6 POINTER = 7 BOOL = 9

const MAX_EVENT_ARGUMENTS = 15

"`usp_fxt_arg`"
struct EventArgument
    name::Ptr{UInt8}
    name_size::Csize_t
    type::ArgumentType
    bits::UInt64
    string_size::Csize_t
end

"A program must not start to fail because a recorder has attached, even if a `show` is broken."
text_of(value::String) = value
function text_of(value)::String
    try
        return string(value)
    catch error
        error isa InterruptException && rethrow()
        return string(typeof(value))
    end
end

"A value that the format has a type for. Any other is recorded as its text."
recordable(value::Union{Whole,Ptr,Float64}) = value
recordable(value::Base.IEEEFloat) = Float64(value)
recordable(value) = text_of(value)

encode(value::Bool) = (BOOL, UInt64(value), 0)
encode(value::Signed) = (INT64, value % UInt64, 0)
encode(value::Unsigned) = (UINT64, UInt64(value), 0)
encode(value::Float64) = (DOUBLE, reinterpret(UInt64, value), 0)
encode(value::Ptr) = (POINTER, UInt64(value), 0)
encode(value::String) = (STRING, UInt64(pointer(value)), sizeof(value))

"Calls `f` with a tuple of `EventArgument`, whose strings last until it returns."
@inline function with_arguments(f, names::NTuple{N,String}, values::NTuple{N,Any}) where {N}
    kept = map(recordable, values)
    GC.@preserve names kept f(ntuple(Val(N)) do i
        EventArgument(pointer(names[i]), sizeof(names[i]), encode(kept[i])...)
    end)
end

# Names go as pointers, since a Cstring throws at a NUL, and tracing must not make a program fail.
function emit(type::EventType, id::UInt64, name::String, arguments::NTuple{N,EventArgument}) where {N}
    ccall(@usp(trace_event), Cvoid,
          (Cuint, Ptr{UInt8}, UInt64, Ptr{UInt8}, Ref{NTuple{N,EventArgument}}, Csize_t),
          type, C_NULL, id, name, arguments, N)
end

"The names of a macro's arguments, and the code for their values."
function event_arguments(arguments)
    length(arguments) <= MAX_EVENT_ARGUMENTS ||
        throw(ArgumentError("an event takes up to $MAX_EVENT_ARGUMENTS arguments"))
    names = map(argument -> string(is_named(argument) ? argument.args[1] : argument), arguments)
    return names, Expr(:tuple, (esc(value_of(argument)) for argument in arguments)...)
end

@noinline function instant(name, names::Tuple, values::Tuple)
    text = text_of(name)
    with_arguments(names, values) do arguments
        with_task(all -> emit(INSTANT, UInt64(0), text, all), "[in task]", task_number(), arguments)
    end
end

@noinline function counter(name, value::Real)
    ccall(@usp(trace_counter), Cvoid, (Ptr{UInt8}, Ptr{UInt8}, Cdouble),
          C_NULL, text_of(name), value)
end

"""
    @instant name arguments...

Mark a moment on the timeline. The name and the arguments are as for [`@span`](@ref).
"""
macro instant(name, arguments...)
    names, values = event_arguments(arguments)
    return :(is_tracing() ? instant($(esc(name)), $names, $values) : nothing)
end

"""
    @counter name value

Record a number that changes over time. It is evaluated only while the program is traced.
"""
macro counter(name, value)
    return :(is_tracing() ? counter($(esc(name)), $(esc(value))) : nothing)
end

function check_trace_status(action::String, status::Cint)
    status == 0 || throw(SystemError(action, -status))
    return nothing
end

"""
    Unspool.start_trace(path)

Write events to a file until [`stop_trace`](@ref) or exit. Not needed under `unspool record`.
"""
function start_trace(path::AbstractString)
    available() || return nothing
    check_trace_status("tracing to $path", ccall(@usp(trace_start), Cint, (Cstring,), path))
end

"""
    Unspool.stop_trace()

Finish the file that [`start_trace`](@ref) began.
"""
function stop_trace()
    available() || return nothing
    check_trace_status("writing the trace", ccall(@usp(trace_stop), Cint, ()))
end
