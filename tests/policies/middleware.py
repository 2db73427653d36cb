"""Seeded conversations, and the means to put them through LangChain's real middleware."""

import json

from langchain_core.messages import convert_to_messages

from memory_core import Memory
from memory_core.policies.spec import write_spec
from tests.talk import assistant, result, system, user

TOOL_NAMES = ["read_file", "Search", "run"]
_SENTENCES = ["My order is 48213.", "I live in Oslo.", "ok", "The tram leaves at 12:40.", "Why?"]
_ROLES = {"human": "user", "ai": "assistant"}


def random_messages(rng):
    """Turns and tool loops, with parallel calls, repeated ids and every kind of defect."""

    def text():
        return " ".join(rng.choices(_SENTENCES, k=rng.choice([1, 1, 2, 9])))

    def tool_call(id):
        arguments = json.dumps(rng.choice([{}, {"query": text()}]))
        function = {"name": rng.choice(TOOL_NAMES), "arguments": arguments}
        return {"id": id, "type": "function", "function": function}

    def tool_round():
        ids = rng.choices("abcd", k=rng.choice([1, 1, 2, 4]))
        results = [result(id, text()) for id in rng.sample(ids, len(ids))]
        if rng.random() < 0.2:
            results[0]["name"] = rng.choice(TOOL_NAMES)
        return [assistant(rng.choice(["", text()]), tool_calls=list(map(tool_call, ids))), *results]

    messages = [system(text())] if rng.random() < 0.7 else []
    for _ in range(rng.randint(1, 9)):
        loop = [each for _ in range(rng.choice([0, 1, 3])) for each in tool_round()]
        asking, *results = tool_round()
        legacy = {"role": "function", "name": "run", "content": text()}
        odd = [[asking], results, [user(text()), system(text())], [assistant(text())], [legacy]]
        turn = [user(text()), *loop, assistant(text())]
        messages += turn if rng.random() < 0.7 else rng.choice(odd)
    return [*messages, assistant("Done.")]


def spec_for(name, settings):
    written = {k: "+".join(v) if isinstance(v, list) else str(v) for k, v in settings.items()}
    return write_spec(name, written)


def split_system_prompt(messages):
    """Return what `create_agent` would be given as its system prompt, and as its messages."""
    start = 1 if messages[0]["role"] == "system" else 0
    theirs = convert_to_messages([{**m, "id": str(seq)} for seq, m in enumerate(messages)])
    return messages[:start], theirs[start:]


def as_dict(message):
    """Turn a LangChain message back into the form in which `random_messages` makes them."""
    data = {"role": _ROLES.get(message.type, message.type), "content": message.content}
    if message.name:
        data["name"] = message.name
    if message.type == "tool":
        data["tool_call_id"] = message.tool_call_id
    for call in getattr(message, "tool_calls", ()):
        function = {"name": call["name"], "arguments": json.dumps(call["args"])}
        entry = {"id": call["id"], "type": "function", "function": function}
        data.setdefault("tool_calls", []).append(entry)
    return data


def list_counter(counter):
    return lambda some: counter.priming + sum(counter.message(as_dict(each)) for each in some)


def restarting(url, spec, id, messages):
    """Add each message through a new `Memory`, and return the steps' prompts as they were sent."""
    sent = []
    for message in messages:
        with Memory(url, policy=spec) as memory:
            chat = memory.conversation(id)
            prompt = chat.prompt() if message["role"] == "assistant" else None
            chat.add(message, sent=prompt)
            sent += [prompt.messages] if prompt else []
    with Memory(url) as memory:
        assert [step.prompt.messages for step in memory.conversation(id).steps()] == sent
    return sent
