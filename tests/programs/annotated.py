"""annotated.py SCENARIO: each way of using the Python package."""

import asyncio
import contextlib
import copy
import functools
import inspect
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Hashable, Iterable, Sized

# As on another interpreter, the library's built-in functions are then out of reach.
if os.environ.get("WITHOUT_PYTHONAPI"):
    import ctypes

    del ctypes.pythonapi

import laggard


@laggard.region
def work(ms):
    """Sleeps."""
    time.sleep(ms / 1000)
    return ms


class Mesh:
    @laggard.region
    def method(self):
        return self

    @laggard.region
    @staticmethod
    def static(value):
        return value

    @laggard.region("of a class")
    @classmethod
    def make(cls):
        return cls()


def functions():
    assert (work(40), work.__name__, work.__doc__) == (40, "work", "Sleeps.")
    mesh = Mesh.make()
    assert (mesh.method(), mesh.static(3)) == (mesh, 3)
    again = laggard.region("nul\0 caf\xe9 \udc80")
    try:
        with again, again:
            work("not a number")
    except TypeError:
        print("raised")
    for mistake in [3, None, Mesh]:
        try:
            laggard.region(mistake)
        except TypeError as error:
            print(error)
    print(laggard.is_enabled(), "ctypes" in sys.modules)


@laggard.region
@functools.lru_cache
def cached(value):
    return value


class Model:
    scale = 2
    length = laggard.region("builtin")(len)

    def __call__(self, value):
        return self.scale * value

    def __getitem__(self, key):
        return key

    @laggard.region("cached method")
    @functools.cache  # noqa: B019
    def same(self):
        return self


def callables():
    assert (cached(1), cached(1), cached.cache_info().hits) == (1, 1, 1)
    assert pickle.loads(pickle.dumps(cached)) is cached
    model, plain = laggard.region("model")(Model()), Model()
    model.scale = 3
    assert isinstance(model, Model) and (model(2), model.scale, model[5]) == (6, 3, 5)
    assert pickle.loads(pickle.dumps(model))(1) == copy.deepcopy(model)(1) == 3
    assert (plain.length([0]), plain.same()) == (1, plain)
    print(cached.__name__, inspect.signature(cached))


class Layers:
    def __init__(self):
        self.items = []

    def __call__(self):
        return len(self)

    def __len__(self):
        return len(self.items)

    def __iter__(self):
        return iter(self.items)

    def __iadd__(self, item):
        self.items.append(item)
        return self

    def __rmul__(self, count):
        return count * len(self)

    def __eq__(self, other):
        return type(other) is Layers and self.items == other.items

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.items.clear()


def operators():
    layers = laggard.region("layers")(Layers())
    print(len(layers), bool(layers), layers == layers, layers != Layers())
    with layers as same:
        same += "a"
        print(list(layers), "a" in layers, 3 * layers, bool(layers), same())
    for it in [layers, cached]:
        print([isinstance(it, kind) for kind in (Sized, Iterable, Hashable)], "items" in dir(it))
    with contextlib.suppress(TypeError):
        print(iter(cached), "never")


@laggard.region
def down(n, *, by=1):
    return n and 1 + down(n - by, by=by)


@laggard.region
@functools.cache
def cached_down(n):
    return n and 1 + cached_down(n - 1)


@laggard.region
def yield_down(n):
    yield from yield_down(n - 1) if n else [0]


@laggard.region
def endless():
    with laggard.region("inside"):
        endless()


def recursion():
    print(down(980), cached_down(450), list(yield_down(900)), sys.getrecursionlimit())
    try:
        endless()
    except RecursionError:
        print("stopped", sys.getrecursionlimit())
    sys.setrecursionlimit(100_100)
    print(down(100_000), sys.getrecursionlimit())


def attributes():
    values = {"int": -(2**63), "bool": True, "float": 0.5, "text": "é", "big": 2**64}
    for key, value in (values | {"huge": 10**5000, "other": [1]}).items():
        laggard.set_attribute(key, value)


def pause():
    work(0)
    laggard.pause()
    work(0)
    laggard.resume()
    work(0)


def flush():
    work(0)
    laggard.flush()
    os.kill(os.getpid(), signal.SIGKILL)


def threads():
    team = [threading.Thread(target=work, args=(ms,)) for ms in [50, 100, 150]]
    with laggard.region("main"):
        for thread in team:
            thread.start()
        for thread in team:
            thread.join()


@laggard.region
def produce():
    with laggard.region("inner"):
        try:
            while True:
                time.sleep(0.05)
                yield (yield "ready") * 2
        except KeyError:
            yield "caught"
    return "done"


def generators():
    assert inspect.isgeneratorfunction(produce)
    source = produce()
    assert next(source) == "ready"
    work(200)
    assert (source.send(4), source.throw(KeyError())) == (8, "caught")
    try:
        next(source)
    except StopIteration as stop:
        print(stop.value)
    source = produce()
    next(source)
    source.close()


@laggard.region
async def fetch(name):
    with laggard.region(name):
        time.sleep(0.05)
        await asyncio.sleep(0.2)
    return name


@laggard.region
async def chunks():
    try:
        for number in range(3):
            await asyncio.sleep(0.1)
            time.sleep(0.05)
            yield number
    finally:
        await asyncio.sleep(0)
        print("closed")


def coroutines():
    assert inspect.iscoroutinefunction(fetch) and inspect.isasyncgenfunction(chunks)
    unfinished = chunks()

    async def main():
        assert await asyncio.gather(fetch("a"), fetch("b")) == ["a", "b"]
        assert [number async for number in chunks()] == [0, 1, 2]
        assert await anext(unfinished) == 0
        task = asyncio.create_task(fetch("cancelled"))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    asyncio.run(main())


@contextlib.contextmanager
def managed(name):
    with laggard.region(name):
        yield


def undecorated():
    async def wait(name, seconds):
        with laggard.region(name):
            try:
                await asyncio.sleep(seconds)
            finally:
                with laggard.region("between"):
                    time.sleep(0.02)
        with managed("managed wait"):
            await asyncio.sleep(seconds)
        with managed("managed work"):
            time.sleep(0.02)

    def count(name):
        with laggard.region(name):
            yield from range(3)

    @laggard.region("decorated")
    async def outer():
        await wait("beneath", 0.2)

    async def main():
        await asyncio.gather(wait("short", 0.02), wait("long", 0.3), outer())

    with managed("all"):
        asyncio.run(main())
        print(list(zip(count("left"), count("right"), strict=True)))


def by_hand():
    kept = laggard.region("kept")
    with contextlib.ExitStack() as stack:
        assert stack.enter_context(kept) is None
        type(kept).__enter__(kept)
        assert kept.__exit__(None, None, None) is None
    for mistake in [kept.__exit__, type(kept).__enter__, lambda: kept.__enter__(1)]:
        try:
            mistake()
        except TypeError:
            print("refused")

    @laggard.region("careless")
    def careless():
        laggard.region("left open").__enter__()

    # What it leaves open ends with it, so that it never seems to be deep in regions.
    for _ in range(40):
        careless()
    print(laggard.region("limit")(sys.getrecursionlimit)())


def references():
    kept, decorated = laggard.region("kept"), laggard.region("decorated")(lambda: None)

    @laggard.region("resumed")
    def steps():
        with kept:
            yield

    def turn():
        with kept:
            decorated()
        list(steps())

    def held():
        watched = [None, True, False, kept, kept._name, turn.__code__]
        return [sys.getallocatedblocks(), *map(sys.getrefcount, watched)]

    turn()
    before = held()
    for _ in range(5000):
        turn()
    print([abs(now - then) < 500 for now, then in zip(held(), before, strict=True)])
    print(inspect.isbuiltin(type(kept).__enter__))


def children():
    work(0)
    for method in multiprocessing.get_all_start_methods():
        child = multiprocessing.get_context(method).Process(target=work, args=(0,))
        child.start()
        child.join()
    subprocess.run([sys.executable, __file__, "child"], env=dict(os.environ), check=True)


def child():
    work(0)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
