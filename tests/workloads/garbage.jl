# One line makes the garbage, or else every call is compiled.
# Prints the seconds of collection or of compiling, and of the whole run.

function link(count)
    chain = Any[nothing, 0.5]
    for _ in 1:count
        chain = Any[chain, chain[2] + 1.5] # the hot line
    end
    chain
end

specialise(n) = Base.invokelatest(eval(:(x -> sum(sin(x + i * $n) for i in 1:3))), 1.0)

function main(seconds, compiles)
    Base.cumulative_compile_timing(true)
    counter() = compiles ? Base.cumulative_compile_time_ns()[1] : Base.gc_time_ns()
    before, start, turn = counter(), time(), 0
    while (turn += 1) < 20 || time() < start + seconds
        compiles ? specialise(turn) : link(200_000)
    end
    println((counter() - before) / 1e9, " ", time() - start)
end

main(parse(Float64, ARGS[end]), ARGS[1] == "compile")
