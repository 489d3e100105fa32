# The providers and probes of this process. They are never freed, so any task may use them.

const USP_LAZY = Cuint(1)
const USP_FILE = Cuint(2)

mutable struct Probe
    const handle::Ptr{Cvoid}
    const title::String
    const parameters::Vector{Parameter}
    @atomic warned::Bool
end

const DEFINITIONS = ReentrantLock()
const PROVIDERS = Dict{Symbol,Ptr{Cvoid}}()
const PROBES = Dict{Tuple{Symbol,Symbol},Probe}()

refusal() = ArgumentError(unsafe_string(ccall(@usp(probe_error), Cstring, ())))

function provider_handle(name::Symbol, flags::Cuint = Cuint(0))::Ptr{Cvoid}
    @lock DEFINITIONS get!(PROVIDERS, name) do
        handle = ccall(@usp(provider_new), Ptr{Cvoid}, (Cstring, Cuint), name, flags)
        handle == C_NULL && throw(refusal())
        # Where tracing is impossible this fails, and the probes stay off.
        ccall(@usp(provider_load), Cint, (Ptr{Cvoid},), handle)
        handle
    end
end

"""
    Unspool.provider(name; lazy = false, file = false)

Choose how a provider is published, before its first probe runs; in a package, from `__init__`.
Tracers do not see the probes of a `lazy` one until someone asks. `file` is for perf.
"""
function provider(name::Union{Symbol,AbstractString}; lazy::Bool = false, file::Bool = false)
    available() && provider_handle(Symbol(name), lazy * USP_LAZY | file * USP_FILE)
    return nothing
end

"""
    Unspool.publish(name) -> Bool

Show a lazy provider's probes to tracers now. `false` where tracing is impossible.
"""
function publish(name::Union{Symbol,AbstractString})::Bool
    available() || return false
    return ccall(@usp(provider_publish), Cint, (Ptr{Cvoid},), provider_handle(Symbol(name))) == 0
end

function new_probe(provider::Symbol, name::Symbol, carriers, names)::Ptr{Cvoid}
    owner = provider_handle(provider)
    types = map(c_type, carriers)
    # A Julia name may be a keyword in C, and then the arguments go unnamed.
    for parameters in (map((type, label) -> "$type $label", types, names), types)
        handle = ccall(@usp(probe_new), Ptr{Cvoid}, (Ptr{Cvoid}, Cstring, Cstring),
                       owner, name, join(parameters, ", "))
        handle == C_NULL || return handle
    end
    throw(refusal())
end

accepts(have::Parameter, wanted::Parameter) =
    have.class === wanted.class || (have.class === :real && wanted.class === :integer)

"""
The probe of this name, defined for arguments of these types if it is new. Tracers have read its
first types and may be attached, so it keeps those even if its source is edited and run again.
"""
function define(provider::Symbol, name::Symbol, types::Vector, names::Vector{String})::Probe
    title = "$provider:$name"
    carriers = Type[carrier(T) for T in types]
    unfit = findfirst(==(Nothing), carriers)
    unfit === nothing || throw(ArgumentError(
        "probe $title cannot pass a $(types[unfit]); pass a number, string or pointer"))
    wanted = Parameter[Parameter(T) for T in carriers]
    probe = @lock DEFINITIONS get!(PROBES, (provider, name)) do
        labels = length(names) == length(types) ? names : fill("", length(types))
        Probe(new_probe(provider, name, carriers, labels), title, wanted, false)
    end
    have = probe.parameters
    length(have) == length(wanted) && all(splat(accepts), zip(have, wanted)) && return probe
    describe(parameters) = join((parameter.class for parameter in parameters), ", ")
    @warn "Probe $title is already defined as ($(describe(have))), so it skips hits with " *
          "($(describe(wanted))). Give it another name, or restart Julia."
    return probe
end

"As `usp_probe_enabled` in C: the probe's first word points to a gate that is zero while it is off."
@inline function is_enabled(handle::Ptr{Cvoid})::Bool
    gate = Ptr{UInt32}(unsafe_load(Ptr{UInt}(handle), :acquire))
    return unsafe_load(gate, :monotonic) != 0 && ask_library(handle)
end

@noinline ask_library(handle::Ptr{Cvoid}) =
    ccall(@usp(probe_is_enabled), Bool, (Ptr{Cvoid},), handle)

function fire(probe::Probe, arguments::NTuple{N,Any}) where {N}
    N == length(probe.parameters) || return skip(probe, arguments)
    values = map(plain, arguments)
    all(ntuple(i -> fits(values[i], probe.parameters[i]), Val(N))) || return skip(probe, arguments)
    GC.@preserve values begin
        words = ntuple(i -> bits(values[i], probe.parameters[i]), Val(N))
        ccall(@usp(probe_fire_values), Cvoid, (Ptr{Cvoid}, Ref{NTuple{N,UInt64}}),
              probe.handle, words)
    end
    return nothing
end

# Not an error, since a program must not start to fail because a tracer has attached.
@noinline function skip(probe::Probe, @nospecialize(arguments::Tuple))
    if !(@atomicswap probe.warned = true)
        @warn "Probe $(probe.title) skips arguments that do not fit its types" typeof(arguments)
    end
    return nothing
end
