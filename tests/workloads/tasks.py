"""tasks.py waits | many COUNT | restless"""

import asyncio
import socket
import sys


async def on_queue(queue):
    await queue.get()


async def on_lock(lock):
    async with lock:
        pass


async def on_timer():
    await asyncio.sleep(600)


async def on_task(task):
    await task


async def on_socket(end):
    await asyncio.get_running_loop().sock_recv(end, 1)


async def on_gather(*tasks):
    await asyncio.gather(*tasks)


class Awaitable:
    def __await__(self):
        yield from asyncio.Future()


async def produce():
    yield await Awaitable()


async def through_generators():
    async for _ in produce():
        pass


async def in_pure_task(event):
    await event.wait()


async def waits():
    lock, queue, ends = asyncio.Lock(), asyncio.Queue(), socket.socketpair()
    await lock.acquire()
    ends[0].setblocking(False)
    sleeper = asyncio.create_task(on_timer(), name="sleeper\033[2J")
    ended = asyncio.create_task(asyncio.sleep(0))
    others = [on_lock(lock), on_task(sleeper), on_socket(ends[0]), on_gather(sleeper)]
    others += [through_generators(), *(on_queue(queue) for _ in range(5))]
    pure = asyncio.tasks._PyTask(in_pure_task(asyncio.Event()), name="pure")
    return [ends, ended, pure, *map(asyncio.create_task, others)]


async def many(count):
    queue = asyncio.Queue()
    return [asyncio.create_task(on_queue(queue)) for _ in range(int(count))]


async def inner_a(queue):
    await queue.get()


async def inner_b(event):
    await event.wait()


async def outer_a(queue):
    await inner_a(queue)


async def outer_b(event):
    await inner_b(event)


async def take_turns(queue, event):
    while True:
        await outer_a(queue)
        await outer_b(event)
        event.clear()


async def feed(queue, event):
    while True:
        await queue.put(1)
        await asyncio.sleep(0)
        event.set()
        await asyncio.sleep(0)


async def restless():
    pairs = [(asyncio.Queue(1), asyncio.Event()) for _ in range(20)]
    return [asyncio.create_task(part(*pair)) for pair in pairs for part in (take_turns, feed)]


async def main():
    kept = await globals()[sys.argv[1]](*sys.argv[2:])
    for _ in range(10):
        await asyncio.sleep(0)
    asyncio.get_running_loop().call_soon(lambda: print("ready", flush=True))
    await asyncio.Future()
    return kept


asyncio.run(main())
