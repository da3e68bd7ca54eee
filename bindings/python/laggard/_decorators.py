"""Wraps each kind of function in a region, and keeps it the kind that it was."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast

from ._library import Library

Function = TypeVar("Function", bound=Callable[..., Any])


class _Resumed:
    """Stands for a generator or coroutine, which is in its regions only while it runs.

    Regions nest on a thread, so they cannot stay open while it runs something else. Those that the
    body has open when it is suspended are ended, and begun again when it is resumed.
    """

    def __init__(self, library: Library, name: bytes, body: Any = None) -> None:
        self.library, self.names, self.body = library, [name], body

    def _resume(self, method: Callable[..., Any], *arguments: Any) -> Any:
        library = self.library
        open_now = library.thread.open
        depth = len(open_now)
        for name in self.names:
            library.begin(name)
        try:
            return method(*arguments)
        finally:
            self.names[1:] = open_now[depth + 1 :]
            for name in reversed(open_now[depth:]):
                library.end(name)

    def send(self, value: Any = None) -> Any:
        return self._resume(self.body.send, value)

    def throw(self, *error: Any) -> Any:
        return self._resume(self.body.throw, *error)

    def close(self) -> None:
        self._resume(self.body.close)

    def __await__(self) -> Generator[Any, Any, Any]:
        return cast("Generator[Any, Any, Any]", self)

    __iter__ = __await__
    __next__ = send


class _Callable:
    """Stands for a callable that is no function, such as a cache or a compiled kernel, so that its
    attributes remain and it binds to an instance only if it did before."""

    __slots__ = ("__weakref__", "__wrapped__", "_laggard_call", "_laggard_name")
    __wrapped__: Any

    def __init__(self, wrapped: Any, call: Callable[..., Any], name: bytes) -> None:
        object.__setattr__(self, "__wrapped__", wrapped)
        object.__setattr__(self, "_laggard_call", call)
        object.__setattr__(self, "_laggard_name", name)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._laggard_call(*arguments, **keywords)

    def __getattribute__(self, name: str) -> Any:
        if name in _Callable.__slots__ or name in ("__call__", "__reduce_ex__", "__deepcopy__"):
            return object.__getattribute__(self, name)
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.__wrapped__, name, value)

    def __getitem__(self, key: object) -> Any:
        return self.__wrapped__[key]

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        bind = getattr(type(self.__wrapped__), "__get__", None)
        bound = bind(self.__wrapped__, instance, owner) if bind else self.__wrapped__
        if bound is self.__wrapped__:
            return self
        return _again(self._laggard_name, bound) if callable(bound) else bound

    def __reduce_ex__(self, protocol: object) -> Any:
        name = getattr(self, "__qualname__", "")
        found: object = sys.modules.get(getattr(self, "__module__", ""))
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (_again, (self._laggard_name, self.__wrapped__))


def _again(name: bytes, function: Function) -> Function:
    from ._annotations import region

    return region(name.decode())(function)


def decorate(function: Function, library: Library, name: bytes) -> Function:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(function.__func__, library, name))

    def plain(*arguments: Any, **keywords: Any) -> Any:
        library.begin(name)
        try:
            return function(*arguments, **keywords)
        finally:
            library.end(name)

    def generator(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        return (yield from _Resumed(library, name, function(*arguments, **keywords)))

    async def coroutine(*arguments: Any, **keywords: Any) -> Any:
        return await _Resumed(library, name, function(*arguments, **keywords))

    async def stream(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        body = function(*arguments, **keywords)
        step = _Resumed(library, name, _first_step(body))
        while True:
            try:
                value = await step
            except StopAsyncIteration:
                return
            try:
                step.body = body.asend((yield value))
            except GeneratorExit:
                step.body = body.aclose()
                await step
                raise
            except BaseException as error:
                step.body = body.athrow(error)

    wrapper: Callable[..., Any] = plain
    if inspect.isgeneratorfunction(function):
        flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
        wrapper = types.coroutine(generator) if flags & inspect.CO_ITERABLE_COROUTINE else generator
    elif inspect.iscoroutinefunction(function):
        wrapper = coroutine
    elif inspect.isasyncgenfunction(function):
        wrapper = stream
    elif not isinstance(function, types.FunctionType):
        return cast("Function", _Callable(function, plain, name))
    return cast("Function", functools.wraps(function)(wrapper))


def _first_step(body: AsyncGenerator[Any, Any]) -> Any:
    """Hides the body from the event loop, which would close it at the same time as its wrapper."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return body.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
