"""Makes built-in functions of those that the library has in CPython's calling convention.

A call through `ctypes` takes ten times as long. Another interpreter, or an older library, has none
of these, and gets the same behaviour from Python code.
"""

from __future__ import annotations

import ctypes
import sys
from typing import Any


class Builtins:
    """Raises `AttributeError` if the interpreter or the library cannot do this."""

    def __init__(self, library: ctypes.PyDLL) -> None:
        if sys.implementation.name != "cpython":
            raise AttributeError("this is not CPython")
        # Prototypes of our own, since the program shares the attributes of `ctypes.pythonapi`.
        prototype, pointer, reference = ctypes.PYFUNCTYPE, ctypes.c_void_p, ctypes.py_object
        self._find = prototype(pointer, ctypes.c_char_p)(
            ("laggard_binding1_python_method", library)
        )
        self._new_function = prototype(reference, pointer, reference, pointer)(
            ("PyCFunction_NewEx", ctypes.pythonapi)
        )
        self._new_method = prototype(reference, reference)(
            ("PyInstanceMethod_New", ctypes.pythonapi)
        )
        if not self._find(b"begin"):
            raise AttributeError("the library cannot see the interpreter")

    def function(self, name: str, state: object = None) -> Any:
        """`bindings/c/src/python/mod.rs` says what state each needs."""
        return self._new_function(self._find(name.encode()), ctypes.py_object(state), None)

    def method(self, name: str, state: object) -> Any:
        """The same for a class, so that it gets the instance as its first argument."""
        return self._new_method(self.function(name, state))
