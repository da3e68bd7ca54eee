"""The packages that only reading a run needs."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    import pandas
    import pyarrow


def need(package: str) -> ModuleType:
    try:
        return importlib.import_module(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        text = f"this needs the package {package}: pip install {package}"
        raise ModuleNotFoundError(text, name=package) from None


def to_pandas(rows: pyarrow.Table) -> pandas.DataFrame:
    """Integers with nulls stay integers, since floats would round ids."""
    module, arrow = need("pandas"), need("pyarrow")
    nullable = {arrow.int64(): module.Int64Dtype(), arrow.int32(): module.Int32Dtype()}
    return cast("pandas.DataFrame", rows.to_pandas(types_mapper=nullable.get))
