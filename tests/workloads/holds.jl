# Holds 100 MB, prints what its runtime says of the heap, and stays until its input ends.
held = [zeros(UInt8, 1000) for _ in 1:100_000]
GC.gc()
println(Base.gc_live_bytes())
flush(stdout)
read(stdin)
