# unspool record --probe 'shop:*' -- julia --threads=2 --project=bindings/julia examples/orders.jl
using Unspool

@noinline price(order) = sum(sin, 1:(200_000 + order))

function checkout(order)
    @span "checkout" order begin
        total = @span "pricing" price(order)
        @span "payment" begin
            @probe shop sold item = "tea" order total
            Libc.systemsleep(0.002)
        end
    end
end

waiting = Threads.Atomic{Int}(100)
Threads.@threads :static for order in 1:waiting[]
    checkout(order)
    left = Threads.atomic_sub!(waiting, 1) - 1
    @counter "waiting" left
end
