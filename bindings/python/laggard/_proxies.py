"""Stands for a decorated callable that is no function, such as a cache, a model or a kernel."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and xor or"
_PROTOCOLS = """len length_hint iter next reversed contains getitem setitem delitem bool hash
    eq ne lt le gt ge neg pos abs invert int float complex index round trunc floor ceil
    str bytes format fspath enter exit aenter aexit await aiter anext set delete set_name
    instancecheck subclasscheck buffer release_buffer"""
# Python looks these up in an object's class, so the proxy's class needs just those that it has.
_SPECIAL = [f"__{side}{name}__" for name in _OPERATORS.split() for side in ("", "r", "i")]
_SPECIAL += [f"__{name}__" for name in _PROTOCOLS.split()]


class Proxy:
    """Has the object's attributes, and binds to an instance only if the object does."""

    __slots__ = ("__weakref__", "__wrapped__", "_laggard_call", "_laggard_name")
    __wrapped__: Any

    def __init__(self, wrapped: Any, call: Callable[..., Any], name: bytes) -> None:
        object.__setattr__(self, "__wrapped__", wrapped)
        object.__setattr__(self, "_laggard_call", call)
        object.__setattr__(self, "_laggard_name", name)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._laggard_call(*arguments, **keywords)

    def __getattribute__(self, name: str) -> Any:
        if name in Proxy.__slots__ or name in ("__call__", "__reduce_ex__", "__deepcopy__"):
            return object.__getattribute__(self, name)
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.__wrapped__, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self.__wrapped__, name)

    def __dir__(self) -> list[str]:
        return dir(self.__wrapped__)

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


def _again(name: bytes, function: Callable[..., Any]) -> Callable[..., Any]:
    from ._annotations import region

    return region(name.decode())(function)


def _forward(name: str) -> Callable[..., Any]:
    def special(self: Proxy, /, *arguments: Any) -> Any:
        wrapped = self.__wrapped__
        # An operand is compared or combined as itself, but an item is stored as it is given.
        if name not in ("__setitem__", "__set__"):
            arguments = tuple(it.__wrapped__ if isinstance(it, Proxy) else it for it in arguments)
        result = getattr(wrapped, name)(*arguments)
        return self if result is wrapped else result

    return special


def _specials(kind: type) -> dict[str, bool]:
    """Each special method of a class, and whether it works: `__hash__ = None` forbids hashing."""
    defined: dict[str, object] = {}
    for base in reversed(kind.__mro__):
        defined.update(vars(base))
    return {name: defined[name] is not None for name in _SPECIAL if name in defined}


_classes: WeakKeyDictionary[type, type[Proxy]] = WeakKeyDictionary()


def proxy(wrapped: Any, call: Callable[..., Any], name: bytes) -> Proxy:
    """`wrapped` in every way, but that calling it calls `call`."""
    kind = type(wrapped)
    if kind not in _classes:
        methods = {it: _forward(it) if works else None for it, works in _specials(kind).items()}
        _classes[kind] = type(kind.__name__, (Proxy,), {"__slots__": (), **methods})
    return _classes[kind](wrapped, call, name)
