"""The error that the front end and the compiler raise."""


class CompileError(RuntimeError):
    """A model could not be imported or compiled. The message says why."""
