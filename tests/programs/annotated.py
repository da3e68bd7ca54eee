"""annotated.py SCENARIO: each way of using the Python package."""

import asyncio
import copy
import functools
import inspect
import multiprocessing
import os
import pickle
import subprocess
import signal
import sys
import threading
import time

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


def attributes():
    values = {"int": -(2**63), "bool": True, "float": 0.5, "text": "é", "big": 2**64}
    for key, value in (values | {"huge": 10**5000, "other": [1]}).items():
        laggard.set_attribute(key, value)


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
