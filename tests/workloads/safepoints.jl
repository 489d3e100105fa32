# One thread collects all the time, so the others are nearly always held at a safepoint.
# usage: julia -t 2 safepoints.jl seconds readyfile
function main(ending)
    Threads.@spawn while time() < ending
        GC.safepoint()
    end
    write(ARGS[2], string(getpid()))
    while time() < ending
        GC.gc()
    end
end
main(time() + parse(Float64, ARGS[1]))
