# Runs in the code that PCRE2 generates, which has no names, tables or frame pointer.
# usage: julia regex.jl seconds readyfile
@noinline count_calls(text) = count(r"(\w+)\s+(\w+)\s*\((.*?)\)\s*;|\b[A-Z_]{4,}\b", text)
text = "extern int größe (void); and some words that match nothing, then SOME_NAME\n"^1000
write(ARGS[2], string(getpid()))
cpu_seconds() = ccall(:clock, Clong, ()) / 1e6
stop = cpu_seconds() + parse(Float64, ARGS[1])
while cpu_seconds() < stop
    count_calls(text)
end
