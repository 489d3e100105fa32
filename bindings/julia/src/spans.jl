# A thread's spans must end on that thread, innermost first. A task that yields inside one can break
# either rule, and nothing tells in advance whether it will. So each thread keeps its open spans:
#
#  - A span is async if another task has one open on the thread, unless that is the main task, which
#    is usually waiting for this one.
#  - A span that cannot end by the rules is ended where it can be, with the argument "end lost".
#    Its task marks the true end with an instant. Later spans from that place in the source are async.

mutable struct SpanSite
    @atomic yields::Bool
end

Base.show(io::IO, ::SpanSite) = print(io, "SpanSite()")

mutable struct ThreadSpan
    const handle::UInt64
    const name::String
    const site::SpanSite
    const task::Task
    const names_task::Bool
    const thread::Int
    const outer::Union{Nothing,ThreadSpan}
    @atomic is_lost::Bool
end

struct AsyncSpan
    name::String
    id::UInt64
end

"Each thread's innermost span, which only that thread uses. Threads beyond these have async spans."
const INNERMOST = Union{Nothing,ThreadSpan}[nothing for _ in 1:1024]

const LAST_ASYNC_ID = Threads.Atomic{UInt64}(0)

function close_span(span::ThreadSpan, arguments::NTuple{N,EventArgument}) where {N}
    INNERMOST[span.thread] = span.outer
    ccall(@usp(trace_end), Cvoid, (UInt64, Ref{NTuple{N,EventArgument}}, Csize_t),
          span.handle, arguments, N)
end

function lose!(span::ThreadSpan)
    @atomic span.site.yields = true
    @atomic span.is_lost = true
end

close_lost(span::ThreadSpan) =
    with_arguments(arguments -> close_span(span, arguments), ("end lost",), (true,))

"The thread's innermost span, after closing those whose tasks have ended them on other threads."
function innermost(thread::Int)
    while (span = INNERMOST[thread]) !== nothing && @atomic span.is_lost
        close_lost(span)
    end
    return span
end

function can_nest(site::SpanSite, thread::Int)::Bool
    thread <= length(INNERMOST) || return false
    outer = innermost(thread)
    (@atomic site.yields) && return false
    return outer === nothing || outer.task === current_task() || outer.task === Base.roottask
end

function open_span(site::SpanSite, name::String, names_task::Bool,
                   arguments::NTuple{N,EventArgument}) where {N}
    thread = Threads.threadid()
    if !can_nest(site, thread)
        span = AsyncSpan(name, Threads.atomic_add!(LAST_ASYNC_ID, UInt64(1)))
        emit(ASYNC_BEGIN, span.id, name, arguments)
        return span
    end
    handle = ccall(@usp(trace_begin), UInt64,
                   (Ptr{UInt8}, Ptr{UInt8}, Ref{NTuple{N,EventArgument}}, Csize_t),
                   C_NULL, name, arguments, N)
    handle == 0 && return nothing
    return INNERMOST[thread] =
        ThreadSpan(handle, name, site, current_task(), names_task, thread, INNERMOST[thread], false)
end

@noinline function begin_span(site::SpanSite, name, names::Tuple, values::Tuple)
    text = text_of(name)
    return with_arguments(names, values) do arguments
        with_task("[task]", task_number(), arguments) do all
            open_span(site, text, length(all) > length(arguments), all)
        end
    end
end

function mark_true_end(span::ThreadSpan)
    span.names_task || return
    with_task(named -> emit(INSTANT, UInt64(0), span.name, named), "[ends span]", task_number(), ())
end

end_span(::Nothing) = nothing

@noinline end_span(span::AsyncSpan) = emit(ASYNC_END, span.id, span.name, ())

@noinline function end_span(span::ThreadSpan)
    if span.thread != Threads.threadid() || @atomic span.is_lost
        lose!(span)
        mark_true_end(span)
    else
        while (inner = INNERMOST[span.thread]) !== span
            lose!(inner)
            close_lost(inner)
        end
        close_span(span, ())
    end
    return nothing
end

"""
    @span name arguments... expression

Evaluate the expression inside a span on the timeline, and return its value. The span ends however
the expression does. The name and the arguments are evaluated only while the program is traced.

An argument takes the name of its variable, or the one given by `name = value`. A value that is not
a number, `Bool` or pointer is recorded as its `string`.

```julia
total = @span "checkout" user items = length(cart) sum(price, cart)
```
"""
macro span(name, rest...)
    isempty(rest) && throw(ArgumentError("@span takes a name and then an expression"))
    names, values = event_arguments(rest[1:end-1])
    return quote
        local span =
            is_tracing() ? begin_span($(SpanSite(false)), $(esc(name)), $names, $values) : nothing
        # Unlike `try`, this opens no scope, so the expression's assignments are seen after it.
        $(Expr(:tryfinally, esc(rest[end]), :(end_span(span))))
    end
end
