"""Wraps each kind of function in a region, and keeps it the kind that it was."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast

from . import _suspension
from ._proxies import proxy
from ._recursion import C_CALL, borrow, caller
from ._stack import DEEP, Stack

Function = TypeVar("Function", bound=Callable[..., Any])


class _Resumed:
    """Stands for a generator or coroutine, which is in its regions only while it runs.

    Regions nest on a thread, so they cannot stay open while it runs something else. Those that the
    body has open when it is suspended are ended, and begun again when it is resumed.
    """

    def __init__(self, stack: Stack, name: bytes, body: Any = None) -> None:
        self.stack, self.names, self.body = stack, [name], body

    def _resume(self, method: Callable[..., Any], *arguments: Any) -> Any:
        stack = self.stack
        depth = stack.depth()
        # The wrapper, `send`, this, and the call of `method`.
        frames = 3 + C_CALL if depth >= DEEP else 0
        if frames:
            borrow(frames)
        try:
            for name in self.names:
                stack.begin(name)
            return method(*arguments)
        finally:
            try:
                open_now = list(map(stack.name_at, range(depth, stack.depth())))
                self.names[1:] = open_now[1:]
                for name in reversed(open_now):
                    stack.end(name)
            finally:
                if frames:
                    borrow(-frames)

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


_suspension.resume = _Resumed._resume.__code__


def decorate(function: Function, stack: Stack, name: bytes) -> Function:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(function.__func__, stack, name))

    begin_if_shallow, end = stack.begin_if_shallow, stack.end
    # `plain` and its caller of the function; and a proxy's `__call__`, reached through C.
    is_function = isinstance(function, types.FunctionType)
    frames = 2 if is_function else 3 + C_CALL

    def plain(*arguments: Any, **keywords: Any) -> Any:
        if begin_if_shallow(name):
            try:
                return function(*arguments, **keywords)
            finally:
                end(name)
        borrow(frames)
        # Any call here may be the one that meets the limit.
        try:
            call = caller(len(arguments), tuple(keywords))
            stack.begin(name)
            try:
                return call(function, arguments, keywords)
            finally:
                end(name)
        finally:
            borrow(-frames)

    def generator(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        return (yield from _Resumed(stack, name, function(*arguments, **keywords)))

    async def coroutine(*arguments: Any, **keywords: Any) -> Any:
        return await _Resumed(stack, name, function(*arguments, **keywords))

    async def stream(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        body = function(*arguments, **keywords)
        step = _Resumed(stack, name, _first_step(body))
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
    elif not is_function:
        return cast("Function", proxy(function, plain, name))
    return cast("Function", functools.wraps(function)(wrapper))


def _first_step(body: AsyncGenerator[Any, Any]) -> Any:
    """Hides the body from the event loop, which would close it at the same time as its wrapper."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return body.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
