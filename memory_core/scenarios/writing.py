"""Write a scenario's YAML from a conversation or a form, or change one value in a scenario file.

A change leaves the file's comments and layout as they were typed.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import yaml

from memory_core.blocks import unmarked
from memory_core.engine import Snapshot
from memory_core.json_data import Json
from memory_core.messages import Message, calls_of, data_of, holds, makes_calls, readable
from memory_core.policies.keep_all import AsObserved
from memory_core.policies.parameters import Duration
from memory_core.scenarios.scenario import FIRST_CONVERSATION
from memory_core.scenarios.yaml_nodes import documents
from memory_core.spans import covers
from memory_core.text.words import phrases

_NOTABLE = re.compile(
    r"[\w.+-]{1,64}@[\w-]{1,64}(?:\.\w{1,20})+|(?=[A-Za-z_-]{0,30}\d)[A-Za-z0-9_-]{3,60}"
    r"|(?<=[a-z,] )[A-Z][a-z]{2,30}|(?<=[我名][叫字])是?[一-鿿]{2,3}"
)
_LONG_PAUSE_SECONDS = 3600
_ABOUT_AN_APPLICATION = "It tests an application. Run it on a recording or a call log."


class CheckRequest(NamedTuple):
    """The check that a user asks for: at the existing `turn`, or else at a new `question`."""

    name: str
    expect: Json
    turn: int | None = None
    question: str = ""
    filler: int = 0


class _Replacement(NamedTuple):
    start: int
    stop: int
    text: str


def notable_text(message: Message) -> str:
    """Return the part of a message that is most likely worth remembering, or ""."""
    found = _NOTABLE.findall(readable(message)[:5000])
    found = [each for each in found if not re.fullmatch(r"\d+(?:st|nd|rd|th|am|pm)", each)]
    return str(min(found, key=str.isalpha, default="")).removeprefix("是")


def likely_turn(past: Snapshot, told: Message, text: str) -> int | None:
    """Guess the later turn that most needs `text`, preferring one whose prompt lacked it."""
    terms, scores = _terms(readable(told)), dict[int, tuple[bool, int]]()
    questions = {m.turn: m for m in past.messages if m.kind == "user" and m.seq > told.seq}
    copies = [m.seq for m in past.messages if text and holds(readable(m), text)]
    for step in past.steps:
        question = questions.get(step.turn)
        if question and question.seq not in copies:
            need = len(terms & _terms(question.text)) + 2 * (step.seq in copies)
            lacks = not any(covers(step.record.spans, seq) for seq in copies)
            scores[step.turn] = max(scores.get(step.turn, (False, 0)), (lacks and need > 1, need))
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best][1] else None


def scenario_text(past: Snapshot, request: CheckRequest) -> str:
    """Write the history up to the check as a scenario. Only the last reply is left to the model."""
    said = [m for m in past.messages if not m.damaged and m.turn <= (request.turn or m.turn)]
    document = _heading(request.name, [past.state.spec])
    if said and said[0].kind == "system" and said[0].text.strip():
        document["system"] = said.pop(0).text
    if past.tools:
        document["tools"] = json.dumps(past.tools, ensure_ascii=False, indent=1)
    steps = list(_steps(past, said))
    if known := _profile_lines(past):
        document["owner"] = past.owner
        earlier: list[Json] = [{"conversation": "earlier"}, *({"user": line} for line in known)]
        steps = [*earlier, {"conversation": FIRST_CONVERSATION}, *steps]
    if request.turn is None:
        steps += _new_question(request)
    last = max(index for index, step in enumerate(steps) if "user" in step)
    steps[last].pop("assistant", None)
    steps[last]["expect"] = request.expect
    document["steps"] = steps[: last + 1]
    return _as_yaml(document)


def new_scenario_text(fact: str, policies: Sequence[str], request: CheckRequest) -> str:
    """Write a scenario in which the user tells `fact`, talks of other things, and then asks."""
    document = _heading(request.name, policies)
    document["steps"] = [{"user": fact}, *_new_question(request)]
    document["steps"][-1]["expect"] = request.expect
    return _as_yaml(document)


def left_out(past: Snapshot) -> list[str]:
    """List what a scenario cannot carry over, so that its prompts may be smaller than these."""
    kinds = {a.kind for step in past.steps for a in step.record.attachments}
    kinds |= {each.kind for step in past.steps for each in step.record.altered}
    parts = (data_of(message).get("content") for message in past.messages)
    lacks = {
        "one-turn context": "context" in kinds,
        "images and files": any(
            isinstance(each, list) and any("text" not in part for part in each) for each in parts
        ),
        "text beside tool calls": any(makes_calls(m) and m.text for m in past.messages),
        "earlier policies": len({step.policy for step in past.steps}) > 1,
    }
    return [what for what, is_lacking in lacks.items() if is_lacking]


def with_policies(text: str, policies: Sequence[str]) -> str:
    """Make every scenario of a valid file run under `policies`, in place of its own."""
    line, replacements = f"policy: {_quoted(list(policies))}", []
    for scenario in _scenarios(text):
        if entry := _entry(scenario, "policy"):
            key, value = entry
            replacements.append(_Replacement(key.start_mark.index, _end_of(value, text), line))
        else:
            first = scenario.value[0][0].start_mark
            gap = ", " if scenario.flow_style else "\n" + " " * first.column
            replacements.append(_Replacement(first.index, first.index, line + gap))
    return _replaced(text, replacements)


def transcript_files(text: str, file: str) -> dict[str, str]:
    """Map each path in a `transcript` step to its file's name. Refuse what is not plain YAML."""
    documents(text, file, "a scenario")
    return {node.value: file_name(node.value) for node in _transcript_nodes(text)}


def with_transcripts(text: str, new_paths: Mapping[str, str]) -> str:
    """Point its `transcript` steps at other files. `new_paths` is by the path that they have."""
    replacements = [
        _Replacement(node.start_mark.index, _end_of(node, text), _quoted(new_paths[node.value]))
        for node in _transcript_nodes(text)
        if new_paths.get(node.value, node.value) != node.value
    ]
    return _replaced(text, replacements)


def file_name(path: str) -> str:
    """Return the last part of a path from any operating system."""
    return re.split(r"[/\\]", path)[-1]


def _heading(name: str, policies: Sequence[str]) -> Json:
    about = {"about": _ABOUT_AN_APPLICATION} if AsObserved.name in policies else {}
    return {"name": name, **about, "policy": list(policies) if policies[1:] else policies[0]}


def _new_question(request: CheckRequest) -> list[Json]:
    filler: list[Json] = [{"filler": request.filler}] if request.filler else []
    return [*filler, {"user": request.question}]


def _as_yaml(document: Json) -> str:
    return yaml.dump(document, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=10**9)


def _profile_lines(past: Snapshot) -> list[str]:
    """Return the profile's lines as last sent, for the owner to say in an earlier conversation."""
    for record in (step.record for step in reversed(past.steps)):
        for attachment in (each for each in record.attachments if each.kind == "profile"):
            lines = unmarked(past.sources.text_of(record, attachment)).splitlines()
            return [line[2:] for line in lines if line.startswith("- ") and line[2:].strip()]
    return []


def _steps(past: Snapshot, messages: Sequence[Message]) -> Iterator[Json]:
    clears, pinned = set(past.clears), {turn for _, turn in past.state.pins}
    least_pause = 1 if "max_age" in past.state.spec else _LONG_PAUSE_SECONDS
    since, step = messages[0].micros if messages else 0, dict[str, Any]()
    for is_round, grouped in groupby(messages, lambda m: m.kind == "tool" or makes_calls(m)):
        if is_round:
            if calls := list(_rounds(list(grouped))):
                if "assistant" in step:
                    yield step
                    step = {}
                step["calls"] = [*step.get("calls", ()), *calls]
            continue
        for message in grouped:
            if message.kind == "assistant" and "assistant" not in step:
                step["assistant"] = _words(message)
                continue
            if step:
                yield step
            if message.seq in clears:
                yield {"clear": True}
            if (pause := (message.micros - since) // 10**6) >= least_pause:
                yield {"wait": Duration().write(pause - pause % min(least_pause, 60))}
            since = message.micros if pause >= least_pause or least_pause > 1 else since
            step = {message.kind: _words(message)}
            if message.kind == "system":
                yield step
                step = {}
            elif message.kind == "user" and message.turn in pinned:
                step["pin"] = True
    if step:
        yield step
    if past.state.size in clears:
        yield {"clear": True}


def _rounds(messages: Sequence[Message]) -> Iterator[Json | list[Json]]:
    for index, message in enumerate(messages):
        ids = [call.get("id") for call in data_of(message).get("tool_calls") or [{}]]
        results: dict[object, str] = {}
        for later in messages[index + 1 :]:
            if later.kind != "tool":
                break
            results.setdefault(data_of(later).get("tool_call_id"), later.text)
        calls = [
            {"name": name or "tool", "arguments": arguments}
            | ({"result": results[id]} if id in results else {})
            for (name, arguments), id in zip(calls_of(data_of(message)), ids, strict=False)
        ]
        if calls:
            yield calls if calls[1:] else calls[0]


def _terms(text: str) -> set[str]:
    return {term for phrase in phrases(text[:2000]) for term in phrase}


def _words(message: Message) -> str:
    return text if (text := readable(message)).strip() else "(no text)"


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Other kinds of line break would read back changed from any style but double quotes.
        style = '"' if re.search("[\r\x85\u2028\u2029]", data) else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def _scenarios(text: str) -> list[yaml.MappingNode]:
    nodes = yaml.compose_all(text, yaml.BaseLoader)
    return [each for each in nodes if isinstance(each, yaml.MappingNode)]


def _transcript_nodes(text: str) -> Iterator[yaml.Node]:
    for scenario in _scenarios(text):
        steps = _entry(scenario, "steps")
        for step in steps[1].value if steps else ():
            if (entry := _entry(step, "transcript")) and isinstance(entry[1], yaml.ScalarNode):
                yield entry[1]


def _entry(mapping: object, name: str) -> tuple[yaml.Node, yaml.Node] | None:
    if not isinstance(mapping, yaml.MappingNode):
        return None
    return next(((key, value) for key, value in mapping.value if key.value == name), None)


def _end_of(node: yaml.Node, text: str) -> int:
    """Find where a value's own text ends. YAML counts the lines after a block as part of it."""
    if isinstance(node, yaml.SequenceNode) and not node.flow_style:
        node = node.value[-1]
    start = node.start_mark.index
    return int(start + len(text[start : node.end_mark.index].rstrip()))


def _quoted(value: str | list[str]) -> str:
    return yaml.safe_dump(
        value, default_style='"', default_flow_style=True, allow_unicode=True, width=10**9
    ).strip()


def _replaced(text: str, replacements: Sequence[_Replacement]) -> str:
    pieces, position = [], 0
    for start, stop, new in replacements:
        pieces += [text[position:start], new]
        position = stop
    return "".join(pieces) + text[position:]
