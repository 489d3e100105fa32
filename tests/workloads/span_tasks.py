"""Tasks take turns, some in a span "chosen". Only what that holds calls `inside` or is "mine"."""

import asyncio
import random
import sys
from collections.abc import AsyncIterator, Callable, Iterator

import unspool

ROUNDS, TURNS = map(int, sys.argv[1:])


def spin() -> int:
    return sum(n * n for n in range(random.randrange(10_000, 30_000)))


def inside() -> None:
    spin()


def outside() -> None:
    spin()


def take_turn(work: Callable[[], None], name: str) -> None:
    with unspool.span(name):
        work()
    unspool.instant(name)


async def each_turn(work: Callable[[], None], name: str, turns: int) -> AsyncIterator[None]:
    for _ in range(turns):
        yield take_turn(work, name)


async def take_turns(work: Callable[[], None], name: str, turns: int = TURNS) -> None:
    async for _ in each_turn(work, name, turns):
        asyncio.get_running_loop().call_soon(take_turn, outside, "theirs")
        await asyncio.sleep(0)


async def with_block() -> None:
    await take_turns(outside, "theirs", 2)
    with unspool.span("chosen"):
        child = asyncio.create_task(take_turns(outside, "theirs", 2))
        await take_turns(inside, "mine")
    await child


@unspool.span("chosen")
async def decorated() -> None:
    await take_turns(inside, "mine")


@unspool.span("other")
async def other() -> None:
    await take_turns(outside, "theirs")


async def main() -> None:
    for _ in range(ROUNDS):
        await asyncio.gather(with_block(), other(), decorated())
        if eager := getattr(asyncio, "eager_task_factory", None):
            asyncio.get_running_loop().set_task_factory(eager)


def fixture() -> Iterator[None]:
    """A generator around the loop is no part of a task."""
    yield asyncio.run(main())


next(fixture())
