"""Lists all that programs may rely on, a line each.

`python -m tests.public_names` writes the list to `public_names.txt`, which a test holds it against.
"""

import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from memory_core.analysis.checker import PROBLEMS
from memory_core.cli.commands import command
from memory_core.engine import ReplyStream
from memory_core.policies.parameters import parameters_of
from memory_core.policies.reasons import REASONS
from memory_core.policies.registry import BUILT_IN
from memory_core.pytest_plugin import pytest_addoption
from memory_core.records import Recalled
from memory_core.scenarios.lessons.reading import read_lesson, shipped_files
from memory_core.scenarios.reading import read_path
from memory_core.scenarios.yaml_nodes import Node
from memory_core.server import proxy
from memory_core.server.api import make_api
from memory_core.transcripts import Notes, Reading, ReadOptions, Transcript, open_file
from memory_core.transfer import FORMATS

ROOT = Path(__file__).parents[1]
LIST = Path(__file__).with_suffix(".txt")

MODULES = ("memory_core", "memory_core.policies", "memory_core.stores", "memory_core.contract")
MODULES += tuple(f"memory_core.adapters.{x}" for x in ("langchain", "openai_agents", "pydantic_ai"))

# Programs get these from our functions, and never make one.
UNNAMED = (ReplyStream, Recalled, Reading, Notes, Transcript)
GIVEN = {
    *("Conversation", "Eviction", "Hit", "Message", "Profile", "ProfileLine", "Prompt", "Step"),
    *("Part", "Shortening", "Summary", "Window", *(each.__name__ for each in UNNAMED)),
}

# Other modules of ours use these members, so they have no underscore. The manual leaves them out.
_KIND = {"read", "write", "takes", "least", "options", "several"}
_SECTION = {"claim", "kind", "needs_embedder", "needs_model"}
_POLICY = {"needs_future", "offers_kept_rounds", "tells_observations"}
_POLICY |= {"can_simulate", "checks_signatures", "needs_embedder", "needs_model", "section"}
INTERNAL = {
    **dict.fromkeys(("Choice", "Count", "Duration", "Flag", "Share"), _KIND),
    "LocalEmbedder": {"check"},
    "Message": {"in_place", "is_bare", "step", "whole"},
    "Notes": {"counts", "left_out", "warn", "warnings"},
    "OpenAIEmbedder": {"host"},
    "OpenAIModel": {"fingerprint", "host"},
    **dict.fromkeys(("Policy", "Evicting"), _POLICY),
    **dict.fromkeys(("ProfileSection", "RecallSection", "SummarySection"), _SECTION),
    "FitHistory": {"get_ordering", "get_serialization_name", "prepare_model_request"},
    "FitMiddleware": {"awrap_model_call", "wrap_model_call"},
    "Conversation": {"handle"},
    "Memory": {"services"},
    "Part": {"needs"},
    "Shorten": {"keep"},
    "Reading": {"name", "options"},
    "Prompt": {"contents", "held", "layout", "origin", "record", "texts"},
    "Step": {"limits", "record", "spans", "stored"},
    "Transcript": {"calls", "log", "notes", "source_id", "usage"},
    "Window": {
        *("aside", "count", "edit", "edit_of", "edits", "first_turn", "index_of", "priming"),
        *("instruction_tokens", "join_evictions", "just_evicted", "records", "restore"),
        *("derived", "future", "gaps_around", "gaps_to_fit", "lines", "plan", "when"),
        *("section_tokens", "set_aside", "shorten", "spans", "working_copy"),
        *("evict_around_instructions", "hold", "insert", "instructions", "newest"),
        *("opening_instructions", "question", "take_back", "borrowed"),
    },
}
_PROTOCOLS = {"__call__", "__enter__", "__iter__"}


def _signature(function):
    """Without types, whose spelling may change."""
    bare = []
    for each in inspect.signature(function).parameters.values():
        default = each.default
        if callable(default) and default is not each.empty:
            default = f"{default.__module__}.{default.__name__}"
        if each.name != "self":
            bare.append(each.replace(annotation=each.empty, default=default))
    return str(inspect.Signature(bare))


def members_of(kind):
    names = set()
    for base in (x for x in kind.__mro__ if x.__module__.startswith("memory_core")):
        names |= {*vars(base), *vars(base).get("__annotations__", ())}
        made = vars(base).get("__init__")
        if inspect.isfunction(made) and not dataclasses.is_dataclass(base):
            names |= set(re.findall(r"self\.(\w+)(?::.*)? = ", inspect.getsource(made)))
    shown = {name for name in names if not name.startswith("_") or name in _PROTOCOLS}
    return sorted(shown - INTERNAL.get(kind.__name__, set()))


def public_objects():
    for module in map(import_module, MODULES):
        yield from ((f"{module.__name__}.{n}", getattr(module, n)) for n in module.__all__)
    yield "memory_core.transcripts.open_file", open_file
    yield "memory_core.transcripts.ReadOptions", ReadOptions
    yield from ((kind.__name__, kind) for kind in UNNAMED)


def _python():
    described = {}
    for name, value in public_objects():
        if not callable(value):
            yield name
        elif described.setdefault(value, name) != name:
            yield f"{name} is {described[value]}"
        elif not isinstance(value, type):
            yield name + _signature(value)
        else:
            if issubclass(value, Exception):
                yield f"{name} derives from {', '.join(x.__name__ for x in value.__bases__)}"
            is_made = inspect.isfunction(value.__init__) or hasattr(value, "_fields")
            is_made = is_made and value.__name__ not in (*GIVEN, "Store", "Policy")
            yield name + (_signature(value) if is_made else "")
            for member in members_of(value):
                found = inspect.getattr_static(value, member, None)
                yield f"{name}.{member}" + (_signature(found) if inspect.isfunction(found) else "")


def _commands(found, words):
    yield words
    arguments = [each for each in found.params if not each.opts[0].startswith("-")]
    for each in found.params:
        names = [*each.opts, *each.secondary_opts]
        names = [f"argument {arguments.index(each) + 1}"] if each in arguments else names
        traits = {
            "switch": getattr(each, "is_flag", False),
            "required": each.required,
            "repeatable": each.multiple or each.nargs == -1,
            f"default {each.default}": each.default is not None and each.default is not False,
        }
        said = ", ".join(trait for trait, holds in traits.items() if holds)
        yield from (f"{words} {name}" + f" ({said})" * bool(said) for name in names)
    for name in found.list_commands(None) if hasattr(found, "list_commands") else ():
        yield from _commands(found.get_command(None, name), f"{words} {name}")


class _Options(list):
    def getgroup(self, _):
        return self

    def addoption(self, name, **_):
        self.append(f"pytest {name}")


def variables():
    code = "".join(x.read_text(encoding="utf-8") for x in (ROOT / "memory_core").rglob("*.py"))
    return sorted(set(re.findall(r'(?:environ\.get\(|getenv\(|envvar=)"(\w+)"', code)))


def _policies():
    for name, policy in BUILT_IN.items():
        yield f"policy {name}"
        for key, each in parameters_of(policy).items():
            default = "off" if each.default in (None, ()) else each.kind.write(each.default)
            # An instruction's wording may be improved.
            default = "some text" if len(default) > 40 else default
            options = "|".join(getattr(each.kind, "options", ())) or type(each.kind).__name__
            yield f"policy {name}:{key} ({options}, default {default})"


def _keys_asked_for(read):
    """Each set of keys that the reader offers."""
    with patch.object(Node, "fields", autospec=True, side_effect=Node.fields) as fields:
        read()
    return {tuple(call.args[1]) for call in fields.call_args_list}


def scenario_keys():
    path = ROOT / "tests" / "fixtures" / "release-1" / "every-key.yaml"
    places = {"steps": "scenario", "user": "step", "result": "call", "valid": "expect"}
    return {
        next(place for key, place in places.items() if key in keys): keys
        for keys in _keys_asked_for(lambda: read_path(path))
    }


def _lesson_keys():
    found = _keys_asked_for(lambda: [read_lesson(x, name) for name, x in shipped_files().items()])
    return {key for keys in found - set(scenario_keys().values()) for key in keys}


def _fields(schema, schemas, path=""):
    """The dotted name of each field, however deep."""
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    for inner in (*schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
        yield from _fields(inner, schemas, path)
    for name, inner in schema.get("properties", {}).items():
        yield path + name, name in schema.get("required", ())
        yield from _fields(inner, schemas, f"{path}{name}.")


def _routes():
    spec = make_api().openapi()
    schemas = spec["components"]["schemas"]

    def fields(body):
        forms = body.get("content", {}).values()
        return [each for form in forms for each in _fields(form.get("schema", {}), schemas)]

    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            for each in operation.get("parameters", ()):
                yield (
                    f"{route} takes {each['in']} {each['name']}" + " (required)" * each["required"]
                )
            for name, is_required in fields(operation.get("requestBody", {})):
                yield f"{route} takes field {name}" + " (required)" * is_required
            for status, answer in operation["responses"].items():
                if status.startswith("2"):
                    yield f"{route} gives {status}"
                    yield from (f"{route} gives field {name}" for name, _ in fields(answer))
    yield from (f"HTTP error field {name}" for name, _ in _fields(schemas["Error"], schemas))
    yield from (f"ANY {route.path}" for route in proxy.router.routes if "/v1/" in route.path)


def public_names():
    pytest_addoption(options := _Options())
    sections = (
        _python(),
        _commands(command(), "memory-lab"),
        options,
        (f"export format {name}" for name in FORMATS),
        (f"environment {name}" for name in variables()),
        _policies(),
        (f"eviction code {code}" for code in REASONS),
        (f"problem code {code}" for code in PROBLEMS),
        (f"{place} key {key}" for place, keys in scenario_keys().items() for key in keys),
        (f"lesson key {key}" for key in _lesson_keys()),
        _routes(),
    )
    return [line for section in sections for line in sorted(set(section))]


if __name__ == "__main__":
    LIST.write_text("\n".join(public_names()) + "\n", encoding="utf-8")
