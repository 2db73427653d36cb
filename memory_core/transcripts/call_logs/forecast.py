"""Predict how an application will send its newest messages back, from how it sent earlier ones.

The history holds a message in the form that is sent back, which only the next call shows. A stored
conversation must be rewritten whenever that form differs from the stored one, so a right guess
keeps the cost of a watched call constant. A wrong guess is corrected by the next call.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from memory_core.json_data import Json
from memory_core.transcripts.call_logs.call import Said
from memory_core.transcripts.call_logs.history import Entry, Step
from memory_core.transcripts.call_logs.wording import around

_EXAMPLES = 3

_Example = tuple[Said, Said]
"""A message as it was first seen, and as it was sent back."""


def forecast(steps: Sequence[Step], unwrapped: Mapping[Entry, Said]) -> dict[Entry, Said]:
    """Return the likely forms of the last question and the last reply, where they will change.

    `unwrapped` has the user's own words, where a marked block or a template already shows them.
    """
    found: dict[Entry, Said | None] = {}
    questions = [(entry, step.call.prompt[-1]) for step in steps if (entry := _question(step))]
    if questions:
        last = questions[-1][0]
        examples = [(first, entry.said) for entry, first in questions[:-1][-_EXAMPLES:]]
        if last in unwrapped:
            found[last] = _with_trailing_space(unwrapped[last], last.said)
        else:
            found[last] = _without_context(last.said, examples) or _reshaped(last.said, examples)
    reply = steps[-1].reply
    replies = [(step.call.reply, step.reply.said) for step in steps[:-1] if step.call.reply]
    found[reply] = _reshaped(
        reply.said, [x for x in replies if bool(x[0].ids) == bool(reply.said.ids)]
    )
    return {entry: said for entry, said in found.items() if said and not entry.settled}


def _question(step: Step) -> Entry | None:
    entry = step.entries[-1]
    is_new = len(step.entries) > step.new_from
    return entry if entry and is_new and entry.said.kind == "user" else None


def _with_trailing_space(own: Said, sent: Said) -> Said:
    content = sent.data["content"]
    space = content[len(content.rstrip()) :] if sent.text.endswith(own.text) else ""
    return Said({**own.data, "content": own.data["content"] + space})


def _without_context(said: Said, examples: Sequence[_Example]) -> Said | None:
    """Keep the user's own paragraph or line, if the last few questions all had text beside it."""
    wrappings = [found for first, kept in examples if (found := around(first.text, kept.text))]
    if len(wrappings) < _EXAMPLES or not isinstance(content := said.data["content"], str):
        return None
    for gap in ("\n\n", "\n"):
        if gap not in content or content.startswith(gap) or content.endswith(gap):
            continue
        if all(before.endswith(gap) and not after for before, after in wrappings):
            return Said({**said.data, "content": content.rpartition(gap)[2]})
        if all(after.lstrip(" ").startswith(gap) and not before for before, after in wrappings):
            return Said({**said.data, "content": content.partition(gap)[0]})
    return None


def _reshaped(said: Said, examples: Sequence[_Example]) -> Said | None:
    """Change the fields as they changed in the last example. The words stay."""
    if not examples or examples[-1][0] is examples[-1][1]:
        return None
    first, kept = (each.data for each in examples[-1])
    data = {name: value for name, value in said.data.items() if name in kept or name not in first}
    data |= {name: value for name, value in kept.items() if not value and not data.get(name)}
    match kept.get("content"):
        case str() if said.text and not isinstance(first.get("content"), str):
            data["content"] = said.text
        case [{"text": _} as part] if said.text:
            data["content"] = [{**part, "text": said.text}]
    if said.data.get("tool_calls") and first.get("tool_calls") != kept.get("tool_calls"):
        data["tool_calls"] = [_respelled(call) for call in said.data["tool_calls"]]
    guess = Said(data)
    return guess if guess.key == said.key and data != said.data else None


def _respelled(call: Json) -> Json:
    """Write a call's arguments again, as a framework does that has parsed them."""
    with suppress(KeyError, TypeError, ValueError, RecursionError):
        arguments = json.dumps(json.loads(call["function"]["arguments"]), ensure_ascii=False)
        return {**call, "function": {**call["function"], "arguments": arguments}}
    return call
