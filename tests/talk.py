"""Short ways to write conversations."""

import json
from pathlib import Path

from hypothesis import strategies as st

from memory_core import Memory
from memory_core.analysis.timeline import Timeline
from memory_core.engine import snapshot


def system(content="Be brief.", **more):
    return {"role": "system", "content": content, **more}


def user(content="u", **more):
    return {"role": "user", "content": content, **more}


def assistant(content="a", **more):
    return {"role": "assistant", "content": content, **more}


def call(*ids, arguments="{}"):
    function = {"name": "look_up", "arguments": arguments}
    return assistant(
        None, tool_calls=[{"id": id, "type": "function", "function": {**function}} for id in ids]
    )


def result(id, content="t"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def turns(count, size=1):
    return [m for _ in range(count) for m in (user("u" * size), assistant("a" * size))]


def by_length(message):
    """A counter that tests can do in their heads: a token a character, and one for a call."""
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
    return len(text) + len(message.get("tool_calls") or ())


def chat_under(policy, *messages, **options):
    chat = Memory(policy=policy, **{"counter": by_length, **options}).conversation("test")
    chat.add(*messages)
    return chat


def held(chat):
    return [message.seq for message in chat.window()]


def reasons(chat):
    return {eviction.seq: eviction.reason for eviction in chat.evictions()}


def timeline(chat):
    return Timeline(snapshot(chat))


TOOLS = [{"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}]

_TEXT = st.sampled_from([1, 1, 2, 5, 9, 30]).map("x".__mul__)
_ID = st.sampled_from(["c1", "c2", "c3"])
_IDS = st.lists(_ID, min_size=1, max_size=3)
_ROUND = _IDS.flatmap(
    lambda ids: st.tuples(st.permutations(ids), _TEXT).map(
        lambda drawn: [call(*ids), *(result(id, drawn[1]) for id in drawn[0])]
    )
)
_SINGLE = st.one_of(
    _TEXT.map(user),
    _TEXT.map(assistant),
    st.sampled_from([system("s"), system("other"), {"role": "developer", "content": "s"}]),
    _IDS.map(lambda ids: call(*ids)),
    st.builds(result, _ID, _TEXT),
)
_TURN = st.tuples(_TEXT, st.lists(_ROUND, max_size=3), _TEXT).map(
    lambda drawn: [user(drawn[0]), *(m for round in drawn[1] for m in round), assistant(drawn[2])]
)

any_messages = st.lists(
    st.one_of(_TURN, _TURN, _ROUND, _SINGLE.map(lambda message: [message])), max_size=12
).map(lambda parts: [message for part in parts for message in part])
"""Mostly sound turns, with every kind of defect among them."""

window_specs = st.fixed_dictionaries(
    {},
    optional={
        "max_messages": st.integers(1, 14),
        "max_tokens": st.integers(1, 120),
        "max_age": st.sampled_from(["2s", "9s"]),
        "evict_to": st.sampled_from([0.1, 0.5, 0.75]),
        "keep_first": st.integers(0, 3),
        "mask_tools_after": st.integers(1, 3),
    },
).map(lambda values: "window:" + ",".join(f"{key}={value}" for key, value in values.items()))

extended_specs = st.tuples(
    st.sampled_from(
        [
            "summary:",
            "summary:summariser=model,",
            "recall:",
            "recall:placement=system,",
            "hybrid:",
            "hybrid:profile=true,placement=system,",
        ]
    ),
    st.fixed_dictionaries(
        {"max_tokens": st.integers(20, 400)},
        optional={
            "max_messages": st.integers(1, 14),
            "evict_to": st.sampled_from([0.1, 1]),
            "keep_first": st.integers(0, 2),
            "mask_tools_after": st.integers(1, 3),
        },
    ),
).map(lambda drawn: drawn[0] + ",".join(f"{key}={value}" for key, value in drawn[1].items()))

_TOPICS = ("tides", "bread", "comets", "violins", "glaciers", "bees", "chess", "volcanoes")


def small_talk(count):
    """Turns of about 35 tokens that tell nothing about the user."""
    topics = (_TOPICS[number % len(_TOPICS)] for number in range(count))
    return [
        message
        for topic in topics
        for message in (
            user(f"Could you explain {topic} in simple words?"),
            assistant(f"People have studied {topic} for a long time, and there is much to say."),
        )
    ]


def told(text):
    return [user(text), assistant("Noted.")]


def text_of(prompt):
    return "\n".join(str(message["content"]) for message in prompt.messages)


def developer(content="Answer in French."):
    return {"role": "developer", "content": content}


PROMPTS = Path(__file__).parent / "fixtures" / "prompts"


def sample(name):
    """The messages of a file in `fixtures/prompts`."""
    return json.loads((PROMPTS / f"{name}.json").read_bytes())["messages"]
