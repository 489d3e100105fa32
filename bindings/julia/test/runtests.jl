using Test
using Unspool

@assert Unspool.available() "libunspool was not found; build it, or set UNSPOOL_LIBRARY"

"Runs `f` with the probe's semaphore raised, as a tracer raises it."
function traced(f, provider, name)
    semaphore = unsafe_load(Ptr{Ptr{UInt16}}(Unspool.PROBES[(provider, name)].handle))
    unsafe_store!(semaphore, 1)
    try
        f()
    finally
        unsafe_store!(semaphore, 0)
    end
end

@testset "arguments are evaluated once, and then only for a tracer" begin
    evaluations = Ref(0)
    run() = @probe lazily evaluated (evaluations[] += 1)
    foreach(_ -> run(), 1:5)
    @test evaluations[] == 1
    traced(run, :lazily, :evaluated)
    @test evaluations[] == 2
end

function sell(item, times)
    for count in 1:times
        @probe shop sold item count price = count / 2
        @probe shop described string(item, count)
    end
end
offer(item, count) = @probe shop offered item count 0.5

@testset "no allocation" begin
    sell("tea", 1)
    @test @allocated(sell("tea", 1000)) == 0
    offer("tea", 1)
    traced(:shop, :offered) do
        offer("tea", 1)
        @test @allocated(offer("tea", 1)) == 0
    end
end

@testset "the forms of UProbes.jl" begin
    guarded(arg) = @query(:julia, :test, typeof(arg)) ? (@probe(:julia, :test, arg); true) : false
    @test !any(guarded, (1, UInt64(1), UInt8(1)))
    @test traced(() -> all(guarded, (1, UInt64(1), UInt8(1))), :julia, :test)

    bare() = @query(:julia, :bare) ? (@probe(:julia, :bare); true) : false
    @test !bare()
    @test traced(bare, :julia, :bare)
end

@testset "a query without types lets its probe define itself" begin
    guarded(x) = (@query shop guarded) ? (@probe(shop, guarded, x); true) : false
    @test guarded(1)
    @test !guarded(1)
    @test traced(() -> guarded(1), :shop, :guarded)
    @test !@query shop never_fired
end

@testset "a name that is a keyword in C" begin
    long = 1
    @probe shop keyword long
    @test haskey(Unspool.PROBES, (:shop, :keyword))
end

@testset "mistakes" begin
    @test_throws "illegal character at column 2" @probe "a b" name
    @test_throws "illegal character" @probe shop sold!
    @test_throws "cannot pass a Vector" @probe shop vector [1]
    @test_throws "more than 12" @macroexpand @probe a b 1 2 3 4 5 6 7 8 9 10 11 12 13
    @test_throws "named by a word" @macroexpand @probe a.b c
end

@testset "redefinition, as in the REPL" begin
    define(probe) = Base.invokelatest(@eval edited() = $probe)
    @test_logs define(:(@probe shop edited 1))
    @test_logs define(:(@probe shop edited 1))
    others = (:(@probe shop edited "one"), :(@probe shop edited), :(@probe shop edited 1 2),
              :(@query shop edited Float64))
    for other in others
        @test_logs (:warn, r"shop:edited is already defined as \(integer\)") define(other)
        @test_logs Base.invokelatest(edited)
    end
    traced(:shop, :edited) do
        @test_logs (:warn, r"already defined") (:warn, r"shop:edited skips") define(others[3])
        @test_logs (:warn, r"already defined") define(others[2])
        @test_logs define(:(@probe shop edited 2))
    end
end

@testset "a tracer cannot make a program throw" begin
    narrow(x) = @probe shop narrow x
    narrow(0x01)
    traced(:shop, :narrow) do
        @test_logs narrow(255)
        @test_logs (:warn, r"shop:narrow skips") narrow(256)
        @test_logs narrow("text")
    end
end

struct Unprintable end
Base.show(::IO, ::Unprintable) = error("broken")

@testset "a recorder cannot make a program throw" begin
    mktemp() do path, _
        Unspool.start_trace(path)
        @test (@span Unprintable() value = Unprintable() 7) == 7
        Unspool.stop_trace()
        @test occursin("Unprintable", read(path, String))
    end
end

@testset "lazy providers" begin
    images() = count(contains("unspool-probes"), eachline("/proc/self/maps"))
    before = images()
    Unspool.provider(:sleepy; lazy = true)
    @probe sleepy woke 1
    @test images() == before
    @test Unspool.publish(:sleepy)
    @test images() > before
end

@testset "threads that race to define a probe" begin
    Threads.@threads for i in 1:100
        @probe racing first i
    end
    @test haskey(Unspool.PROBES, (:racing, :first))
end
