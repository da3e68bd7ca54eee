"""Why a run cannot be read. Importing this needs no other package."""


class RunError(ValueError):
    """A path is not a run or a store, or one of its files is damaged."""
