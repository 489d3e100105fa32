# Holds 100 MB, prints what its runtime says of the heap, and stays until its input ends.
# Half has come since the last collection.
half() = [zeros(UInt8, 1000) for _ in 1:50_000]
old = half()
GC.gc()
GC.enable(false)
young = half()
println(Base.gc_live_bytes())
flush(stdout)
read(stdin)
