"""Loads the policies in a Python file, for `--plugin`.

The file is code, and runs with all of this process's rights. So only the operator ever names one:
no spec, URL, scenario or upload leads here.
"""

import inspect
import sys
import traceback
from collections.abc import Callable
from functools import cache, wraps
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from memory_core.errors import InvalidInput, MemoryCoreError
from memory_core.policies.base import Policy
from memory_core.policies.registry import register

# Where the engine and the spec parser call into a policy.
_ENTRY_POINTS = ("__init__", "add", "prepare")


def load_plugin(path: str | Path) -> list[type[Policy]]:
    """Run a file, and let specs name each policy that it defines. Return those policies.

    An error in the file, now or when a policy runs, becomes an `InvalidInput` that names its line.
    """
    return list(_load(Path(path).expanduser().resolve()))


@cache
def _load(path: Path) -> tuple[type[Policy], ...]:
    module = ModuleType(f"memory_lab_plugin_{len(sys.modules)}")
    module.__file__ = str(path)
    try:
        source = SourceFileLoader(module.__name__, str(path)).get_data(str(path))
    except OSError as error:
        raise InvalidInput(f"The plugin {path} cannot be read: {error.strerror}.") from None
    sys.modules[module.__name__] = module  # `dataclass` looks its class's module up there.
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        raise _located(error, path) or InvalidInput(
            f"The plugin {path} failed: {error}."
        ) from error
    own = [
        value
        for value in dict.fromkeys(filter(inspect.isclass, vars(module).values()))
        if issubclass(value, Policy) and value.__module__ == module.__name__
    ]
    # A class without a name of its own may be only a base of the others.
    policies = [each for each in own if "name" in vars(each) or not each.__subclasses__()]
    if not policies:
        raise InvalidInput(f"The plugin {path} defines no subclass of Evicting or Policy.")
    for policy in policies:
        where = f"{path.name}, line {inspect.getsourcelines(policy)[1]}"
        try:
            register(policy)
        except InvalidInput as error:
            raise InvalidInput(f"{where}: {error}") from None
        for name in _ENTRY_POINTS:
            setattr(policy, name, _naming_lines(getattr(policy, name), path, where))
    return tuple(policies)


def _naming_lines(method: Callable[..., Any], path: Path, where: str) -> Callable[..., Any]:
    """Wrap a method, so that an error names its line in the file, or else `where` its class is."""

    @wraps(method)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        try:
            return method(*arguments, **keywords)
        except Exception as error:
            if located := _located(error, path):
                raise located from error
            if isinstance(error, MemoryCoreError):
                raise
            cause = f"{type(error).__name__}: {error}"
            raise InvalidInput(
                f"{where}: this policy gave something unusable ({cause})."
            ) from error

    return wrapper


def _located(error: Exception, path: Path) -> InvalidInput | None:
    """Restate an error with the last line of the file that it passed, if it passed any."""
    if str(error).startswith(f"{path.name}, line "):
        return None
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    cause = str(error) if isinstance(error, InvalidInput) else f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename == str(path):
        lines, cause = [error.lineno], f"{type(error).__name__}: {error.msg}"
    if not lines:
        return None
    return InvalidInput(f"{path.name}, line {lines[-1]}: {cause.rstrip('.: ')}.")
