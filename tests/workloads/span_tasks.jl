# Tasks take turns, some inside a span "chosen". Only what that holds calls `inside` or is "mine".
using Unspool

@noinline spin() = sum(sin, 1:rand(20_000:60_000))
const SINK = Ref(0.0)
@noinline inside() = SINK[] += spin()
@noinline outside() = SINK[] += spin()

function take_turns(work, name, turns)
    for _ in 1:turns
        @span name work()
        @instant name
        yield()
    end
end

function chosen(turns)
    take_turns(outside, "theirs", 2)
    @span "chosen" take_turns(inside, "mine", turns)
    take_turns(outside, "theirs", 2)
end

other(turns) = @span "other" take_turns(outside, "theirs", turns)

function main(rounds, turns)
    # Each round's tasks get the stacks of the last one's.
    for round in 1:rounds
        @sync begin
            for work in circshift([chosen, other, other, chosen, other], round)
                Threads.@spawn work(turns)
            end
            iseven(round) ? chosen(turns) : other(turns)
        end
    end
end

main(parse(Int, ARGS[1]), parse(Int, ARGS[2]))
