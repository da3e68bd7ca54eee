"""The packages that only reading a run needs."""

import importlib
from types import ModuleType


def need(package: str) -> ModuleType:
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        text = f"this needs the package {package}: pip install {package}"
        raise ModuleNotFoundError(text, name=package) from None
