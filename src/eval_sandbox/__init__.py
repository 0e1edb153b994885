"""Agent Eval Sandbox: does this agent skill work?

The names in `__all__` are public. Each is imported on first use, so the command starts quickly.
"""

__version__ = "0.2.0"
__all__ = ["InputError", "check", "load", "run", "verify"]

TYPE_CHECKING = False  # type checkers take it as true, and `typing` is slow to import
if TYPE_CHECKING:
    from eval_sandbox.api import check, load, run, verify
    from eval_sandbox.model.errors import InputError
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from eval_sandbox import api

        return getattr(api, name)

    def __dir__():
        return sorted({*globals(), *__all__})
