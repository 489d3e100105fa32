# Three functions called solve, of which one has two methods, and loops inside macros.
module Heat
@noinline solve(x::Float64, n) = (for _ in 1:n; x = x * 0.999 + 0.5; end; x)
@noinline solve(x::Vector{Float32}, n) = (for _ in 1:n; x[1] = x[1] * 0.9f0 + 1; end; x)
end

module Flow
@noinline solve(x, n) = (for _ in 1:n; x = x * 0.998 + 0.25; end; x)
end

module Wave
@inline solve(x, n) = (for _ in 1:n; x = x * 0.997 + 0.125; end; x)
end

@noinline function scale!(values)
    @simd for i in eachindex(values)
        values[i] = sin(values[i]) # the line in scale!
    end
end

@noinline function shift!(values)
    @simd for i in eachindex(values)
        values[i] = cos(values[i])
    end
end

cpu_seconds() = ccall(:clock, Clong, ()) / 1e6

function main()
    x, values, stop = 1.0, rand(10_000), cpu_seconds() + 1
    while cpu_seconds() < stop
        x = Wave.solve(Flow.solve(Heat.solve(x, 30_000), 30_000), 30_000)
        Heat.solve(Float32[1], 30_000)
        shift!(values)
        scale!(values)
    end
    println(x)
end

main()
