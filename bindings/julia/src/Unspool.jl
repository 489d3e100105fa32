"""
USDT probes, spans and counters for Julia, through libunspool. See [`@probe`](@ref),
[`@span`](@ref) and [`@counter`](@ref).
"""
module Unspool

export @probe, @query, @span, @instant, @counter

include("library.jl")
include("arguments.jl")
include("providers.jl")
include("probes.jl")
include("events.jl")
include("tasks.jl")
include("spans.jl")

# Or the first event of a trace would mostly show the compiler at work.
precompile(bind!, (Site, Tuple))
precompile(define, (Symbol, Symbol, Vector{DataType}, Vector{String}))
precompile(query_by_name, (Site,))
precompile(ask_library, (Ptr{Cvoid},))
precompile(begin_span, (SpanSite, String, Tuple{}, Tuple{}))
precompile(begin_span, (SpanSite, String, Tuple{String}, Tuple{Int}))
precompile(end_span, (ThreadSpan,))
precompile(end_span, (AsyncSpan,))
precompile(instant, (String, Tuple{}, Tuple{}))
precompile(counter, (String, Int))
precompile(counter, (String, Float64))

function __init__()
    open_library()
    find_trace_gate()
    note_stack_sharing()
end

end
