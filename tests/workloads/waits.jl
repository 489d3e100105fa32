# Waits in each way, and prints the seconds that each took.
using Sockets

function in_sleep(seconds)
    @elapsed sleep(seconds) # sleep
end

function in_lock(seconds)
    channel = Channel{Int}(1)
    Timer(_ -> put!(channel, 1), seconds)
    @elapsed take!(channel) # lock
end

function in_network(seconds)
    port, server = listenany(ip"127.0.0.1", 20000)
    client = connect(ip"127.0.0.1", port)
    peer = accept(server)
    Timer(_ -> close(peer), seconds)
    @elapsed eof(client) # network
end

function in_child(seconds)
    child = run(`sleep $seconds`, wait=false)
    @elapsed wait(child) # child
end

for wait in (in_sleep, in_lock, in_network, in_child)
    wait(0.01) # compiles it
    println(string(wait)[4:end], " ", wait(0.3))
end
