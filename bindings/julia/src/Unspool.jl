"""
USDT probes for Julia, through libunspool. See [`@probe`](@ref) and [`@query`](@ref).
"""
module Unspool

export @probe, @query

include("library.jl")
include("arguments.jl")
include("providers.jl")
include("probes.jl")

__init__() = open_library()

end
