# Usage: allocate.jl ROUNDS KILOBYTES. Waits for a line, then prints each function's bytes.
mutable struct Point
    x::Float64
    y::Float64
    z::Float64
end

const kept = Ref{Any}()

@noinline few(bytes) = for i in 1:bytes÷32
    kept[] = Point(i, i, i)
end

@noinline many(bytes) = for i in 1:bytes÷64
    kept[] = (i, i, i, i, i, i, i)
end

@noinline medium(bytes) = for _ in 1:bytes÷8192
    kept[] = zeros(1024)
end

@noinline large(bytes) = kept[] = zeros(bytes ÷ 8)

@noinline compute(steps) = sum(sin, 1:steps)

function main(rounds, unit)
    totals = zeros(Int, 4)
    for _ in 1:rounds
        totals[1] += @allocated few(unit)
        totals[2] += @allocated many(3unit)
        totals[3] += @allocated medium(2unit)
        totals[4] += @allocated large(4unit)
        kept[] = compute(unit ÷ 32)
    end
    totals
end

main(1, 8192)
println("ready")
flush(stdout)
readline()
compute(10^7)
totals = main(parse(Int, ARGS[1]), parse(Int, ARGS[2]) * 1024)
compute(10^6)
foreach(println, ["few ", "many ", "medium ", "large "], totals)
