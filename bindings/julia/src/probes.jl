# The macros. Each use holds a Site, which is empty in precompiled code and finds its probe when it
# first runs. From then on, a probe that is off costs three loads.

"What the source says about a probe, shared by its sites as they are expanded."
mutable struct Declaration
    const provider::Symbol
    const name::Symbol
    arguments::Union{Nothing,Vector{String}} # the names that a @probe gives them, or ""
end

const DECLARATIONS = Dict{Tuple{Module,Symbol,Symbol},Declaration}()

mutable struct Site
    const declaration::Declaration
    @atomic handle::Ptr{Cvoid}
    @atomic probe::Union{Nothing,Probe}
end

Base.show(io::IO, site::Site) =
    print(io, "Site(", site.declaration.provider, ":", site.declaration.name, ")")

literal_name(name::Union{Symbol,String}) = Symbol(name)
literal_name(name::QuoteNode) = literal_name(name.value)
literal_name(name::Expr) = name.head === :quote ? literal_name(only(name.args)) : not_a_name(name)
literal_name(name) = not_a_name(name)
not_a_name(name) = throw(ArgumentError(
    "a provider or probe is named by a word, a :symbol or a string, not by `$name`"))

function Site(scope::Module, provider, name)
    key = (scope, literal_name(provider), literal_name(name))
    declaration = @lock DEFINITIONS get!(DECLARATIONS, key, Declaration(key[2], key[3], nothing))
    return Site(declaration, C_NULL, nothing)
end

function bind!(site::Site, probe::Probe)::Bool
    @atomic site.probe = probe
    @atomic site.handle = probe.handle
    return is_enabled(probe.handle)
end

"Gives a site its probe, and returns whether that is enabled."
@noinline function bind!(site::Site, @nospecialize(types::Tuple))::Bool
    (; provider, name, arguments) = site.declaration
    return bind!(site, define(provider, name, collect(types), something(arguments, String[])))
end

"Whether the site's probe is enabled or, before it has one, could be."
@inline function is_wanted(site::Site)::Bool
    handle = @atomic :acquire site.handle
    return handle == C_NULL ? available() : is_enabled(handle)
end

is_bound(site::Site) = (@atomic :acquire site.handle) != C_NULL

@noinline function hit(site::Site, arguments::Tuple)
    enabled = is_bound(site) || bind!(site, map(typeof, arguments))
    enabled && fire((@atomic site.probe)::Probe, arguments)
    return nothing
end

@noinline function query_by_name(site::Site)::Bool
    (; provider, name, arguments) = site.declaration
    probe = @lock DEFINITIONS get(PROBES, (provider, name), nothing)
    probe === nothing || return bind!(site, probe)
    # Only the guarded @probe can tell the types of its arguments, so it has to run once.
    return arguments !== nothing && (!isempty(arguments) || bind!(site, ()))
end

is_named(argument) = Meta.isexpr(argument, (:(=), :kw), 2) && argument.args[1] isa Symbol
value_of(argument) = is_named(argument) ? argument.args[2] : argument

function name_of(argument)::String
    name = is_named(argument) ? argument.args[1] : argument
    is_c_name = name isa Symbol && occursin(r"^[A-Za-z_][A-Za-z0-9_]*$", String(name))
    return is_c_name ? String(name) : ""
end

"""
    @probe provider name arguments...

Fire the USDT probe `provider:name`. Its first run defines it, with the types of these values.
After that the arguments are evaluated only while a tracer or recorder is attached.

An argument is an integer, `Bool`, float, `Char`, enum, pointer, string or `Symbol`. It takes the
name of its variable, or the one given by `name = value`.

```julia
@probe shop sold item count price = 3.5
@probe(:shop, :sold, item, count, 3.5)
```
"""
macro probe(provider, name, arguments...)
    length(arguments) <= 12 || throw(ArgumentError("probe $name has more than 12 arguments"))
    site = Site(__module__, provider, name)
    site.declaration.arguments = String[name_of(argument) for argument in arguments]
    values = (esc(value_of(argument)) for argument in arguments)
    return :(is_wanted($site) ? hit($site, ($(values...),)) : nothing)
end

"""
    @query provider name [types...] -> Bool

Whether a tracer is attached to the probe `provider:name`.

Given the types of its arguments, this defines the probe. Without them it is `true` until the
`@probe` that it guards has run once.
"""
macro query(provider, name, types...)
    site = Site(__module__, provider, name)
    bind = isempty(types) ? :(query_by_name($site)) : :(bind!($site, ($(map(esc, types)...),)))
    return :(is_wanted($site) && (is_bound($site) || $bind))
end
