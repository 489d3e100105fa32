# tasks.jl waits | many COUNT | restless
using Sockets

@noinline on_channel(channel) = take!(channel)
@noinline on_lock(held) = (lock(held); unlock(held))
@noinline on_timer() = (sleep(600); 1)
@noinline on_task(task) = (wait(task); 1)
@noinline on_socket(socket) = (read(socket, UInt8); 1)
@noinline on_condition(condition) = (wait(condition); 1)

function waits()
    held, channel = ReentrantLock(), Channel{Int}(0)
    lock(held)
    port, server = listenany(ip"127.0.0.1", 20000)
    socket, condition = connect(ip"127.0.0.1", port), Condition()
    sleeper = @async on_timer()
    tasks = [sleeper, @async(on_lock(held)), @async(on_task(sleeper)), @async(on_socket(socket))]
    push!(tasks, @async(on_condition(condition)), (@async(on_channel(channel)) for _ in 1:5)...)
    wait(@async 1) # which has ended, and so is not listed
    return tasks, server
end

function many(count)
    channel = Channel{Int}(0)
    return [@async(on_channel(channel)) for _ in 1:count]
end

const sink = Ref(0)
@noinline work(depth) = depth == 0 ? (sink[] += 1) : work(depth - 1) + 1
@noinline inner_a(channel) = (take!(channel); work(9))
@noinline inner_b(event) = (wait(event); work(7))
@noinline outer_a(channel) = inner_a(channel) + 1
@noinline outer_b(event) = inner_b(event) + 1

function restless()
    return map(1:20) do _
        channel, event = Channel{Int}(0), Base.Event(true)
        Threads.@spawn while true
            outer_a(channel)
            outer_b(event)
        end
        Threads.@spawn while true
            put!(channel, 1)
            notify(event)
            sink[] += length(zeros(200))
        end
    end
end

tasks = ARGS[1] == "waits" ? waits() : ARGS[1] == "many" ? many(parse(Int, ARGS[2])) : restless()
foreach(_ -> yield(), 1:200) # a lock is tried many times before it is waited for
ccall(:write, Int, (Cint, Cstring, Csize_t), 1, "ready\n", 6)
ARGS[1] == "restless" ? sleep(600) : Libc.systemsleep(600)
