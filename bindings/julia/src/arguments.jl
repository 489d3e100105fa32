# How Julia values become the arguments of a probe.

"The Julia type that stands for the C type in which a value of type `T` is passed."
carrier(T::Type{<:Union{Bool,Base.BitInteger64,Float32,Float64}}) = T
carrier(::Type{Float16}) = Float32
carrier(::Type{<:AbstractChar}) = UInt32
carrier(::Type{<:Enum{T}}) where {T} = carrier(T)
carrier(::Type{<:Ptr}) = Ptr{Cvoid}
carrier(::Type{<:Union{AbstractString,Symbol,Cstring}}) = Cstring
carrier(::Type) = Nothing
carrier(::Type{Union{}}) = Nothing

function c_type(T::Type)::String
    T === Cstring && return "char *"
    T === Ptr{Cvoid} && return "void *"
    T === Bool && return "bool"
    T === Float32 && return "float"
    T === Float64 && return "double"
    return string(T <: Signed ? "int" : "uint", 8 * sizeof(T), "_t")
end

"What a probe's parameter accepts."
struct Parameter
    class::Symbol # :integer, :real, :string or :pointer
    low::Int128
    high::Int128
end

function Parameter(T::Type)
    T === Cstring && return Parameter(:string, 0, 0)
    T === Ptr{Cvoid} && return Parameter(:pointer, 0, 0)
    T <: AbstractFloat && return Parameter(:real, 0, 0)
    # All 64 bits arrive, so the tracer can read them with either sign.
    sizeof(T) == 8 && return Parameter(:integer, typemin(Int64), typemax(UInt64))
    return Parameter(:integer, typemin(T), typemax(T))
end

"A value that can be passed as it is. Strings must end in a NUL, and a view's do not."
plain(value) = value
plain(value::AbstractString) = String(value)
plain(value::AbstractChar) = Base.ismalformed(value) ? 0x0000fffd : codepoint(value)
plain(value::Enum) = Integer(value)

const Characters = Union{String,Symbol,Cstring}
const Whole = Union{Bool,Base.BitInteger64}

fits(value, ::Parameter) = false
fits(::Characters, to::Parameter) = to.class === :string
fits(::Ptr, to::Parameter) = to.class === :pointer
fits(::Base.IEEEFloat, to::Parameter) = to.class === :real
fits(value::Whole, to::Parameter) =
    to.class === :real || (to.class === :integer && to.low <= value <= to.high)

"The `usp_value` of a value that fits."
bits(text::Union{String,Symbol}, ::Parameter) = UInt64(Base.unsafe_convert(Ptr{UInt8}, text))
bits(text::Cstring, ::Parameter) = UInt64(pointer(text))
bits(address::Ptr, ::Parameter) = UInt64(address)
bits(value::Base.IEEEFloat, ::Parameter) = reinterpret(UInt64, Float64(value))
bits(value::Whole, to::Parameter) = to.class === :real ? bits(Float64(value), to) : value % UInt64
