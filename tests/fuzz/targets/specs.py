"""A policy spec, written out again, said in words, and run on a few messages."""

from memory_core.engine import snapshot
from memory_core.policies.parameters import parameters_of
from memory_core.policies.registry import BUILT_IN
from memory_core.policies.spec import in_words, parse_spec, spec_of
from memory_core.stores import InMemoryStore
from tests.fuzz.reading import assert_reads_back, offline_memory, read_past
from tests.talk import TOOLS, assistant, call, result, system, told, user

_VALUES = (
    *("0", "1", "2", "3", "30", "60", "120", "999999999999999", "0.5", "1e-320", "1.0", "true"),
    *("false", "1s", "999999999w", "0.6s", '""', '"\\ud800"', "model", "semantic", "system"),
    *('"{instructions}{long_term_memory}{0}"', '"{long_term_memory}\\ud800{instructions}"'),
)
_LIMITS = {"max_tokens": 90, "max_messages": 4}
TALK = [
    system(),
    *told("My order number is 0048213."),
    *(user("Where\nis\nit?"), call("c"), result("c", "In\nOslo"), assistant("In Oslo.")),
]


def seeds():
    for name, policy in BUILT_IN.items():
        limits = (f"{name}:{key}={n}" for key, n in _LIMITS.items() if key in parameters_of(policy))
        yield next(limits, name).encode()


def mutate(data, mutator):
    spec, choice = data.decode("utf-8", "replace"), mutator.random.choice
    name, _, settings = spec.partition(":")
    if name not in BUILT_IN or not parameters_of(BUILT_IN[name]) or mutator.chance(0.3):
        return mutator.text(spec).encode("utf-8", "replace")
    key, parameter = choice(list(parameters_of(BUILT_IN[name]).items()))
    value = choice(getattr(parameter.kind, "options", _VALUES))
    pairs = [pair for pair in settings.split(",") if pair and not pair.startswith(f"{key}=")]
    return f"{name}:{','.join([*pairs, f'{key}={value}'])}".encode()


def run(data):
    spec = data.decode("utf-8", "surrogateescape")  # As a command line's arguments are.
    in_words(spec)
    policy = parse_spec(spec)
    try:
        assert parse_spec(spec_of(policy)) == policy
    except ValueError as error:
        raise AssertionError("The spelling that is stored cannot be read again.") from error
    with offline_memory(store := InMemoryStore(), policy=spec) as memory:
        chat = memory.conversation("c", owner="o")
        chat.add(TALK, tools=TOOLS, created_at=0)
        read_past(snapshot(chat))
        if not policy.needs_future:
            chat.send("Which order?", lambda _: "That one.", context="A document.")
    assert_reads_back(store)
