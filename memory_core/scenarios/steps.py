"""Read the steps of a scenario or a lesson from YAML nodes."""

from collections import defaultdict
from collections.abc import Callable

from memory_core.engine import checked_name
from memory_core.errors import InvalidInput
from memory_core.json_data import to_json
from memory_core.messages import counted, excerpt, holds, readable_data
from memory_core.policies.parameters import Duration
from memory_core.scenarios.scenario import (
    FIRST_CONVERSATION,
    TEXT_KEYS,
    Action,
    Call,
    Clear,
    Expectation,
    Filler,
    Load,
    Move,
    Pin,
    Reopen,
    Say,
    System,
    Wait,
)
from memory_core.scenarios.yaml_nodes import Node
from memory_core.transcripts import Transcript

Transcripts = Callable[[str], list[Transcript]]
"""Loads the conversations of the file that a step names, or raises `InvalidInput`."""

MOST_FILLER = 10_000
"""The most turns of filler in one scenario."""
_MOST_PADDING = 1_000_000
# Each is a search through all that was said before it.
_MOST_PINS = 100
_LONGEST_WAIT = 100 * 365 * 86_400

_EXPECT_KEYS = (*TEXT_KEYS, "max_tokens", "valid")
# The keys that may stand together in a step.
_KINDS = (
    ("user", "assistant", "calls", "expect", "padding", "pin"),
    ("filler",),
    ("system",),
    ("clear",),
    ("wait",),
    ("reopen",),
    ("transcript", "number"),
    ("conversation", "owner"),
)
_KEYS = [key for kind in _KINDS for key in kind]


def no_transcripts(name: str) -> list[Transcript]:
    raise InvalidInput("no transcript file can be read here; write its turns as steps.")


def read_steps(
    steps: Node, owner: Node | None = None, transcripts: Transcripts = no_transcripts
) -> tuple[Move, ...]:
    """Read a list of steps. `owner` owns the first conversation."""
    reader = _Reader(_name(owner) if owner else None, transcripts)
    for step in steps.items():
        reader.read(step)
    return tuple(reader.moves)


class _Reader:
    """Reads steps in order, tracking the current conversation and the totals that are limited."""

    def __init__(self, owner: str | None, transcripts: Transcripts) -> None:
        self.moves: list[Move] = []
        self._transcripts = transcripts
        self._conversation = FIRST_CONVERSATION
        self._owners = {FIRST_CONVERSATION: owner}
        """Each conversation's owner, with the most recently used conversation last."""
        self._said: dict[str, list[str]] = defaultdict(list)
        self._filler = self._padding = self._waited = self._pins = 0

    def read(self, step: Node) -> None:
        fields = _step_fields(step)
        if "conversation" in fields or "owner" in fields:
            self._switch(fields.get("conversation"), fields.get("owner"))
        else:
            action = self._action(step, fields)
            self.moves.append(Move(action, self._conversation, self._owners[self._conversation]))

    def _action(self, step: Node, fields: dict[str, Node]) -> Action:
        match fields:
            case {"filler": turns}:
                self._filler += (count := turns.count(0, MOST_FILLER))
                if self._filler > MOST_FILLER:
                    raise turns.refusal(f"the filler adds up to over {MOST_FILLER:,} turns.")
                return Filler(count)
            case {"system": text}:
                return System(self._note_said(text.text()))
            case {"clear": flag} | {"reopen": flag}:
                if flag.value != "" and not flag.flag():
                    raise flag.refusal(f"{flag.label} can only be true; remove the step.")
                return Clear() if "clear" in fields else Reopen()
            case {"wait": duration}:
                return self._wait(duration)
            case {"transcript": name}:
                return self._load(name, fields.get("number"))
            case {"pin": text} if len(fields) == 1:
                return self._pin(text)
            case {"user": _} | {"assistant": _} | {"calls": _}:
                return self._say(fields)
        key = next(iter(fields))
        partner = "transcript" if key == "number" else "user"
        raise step.refusal(
            f'{key} belongs to a step with {partner}; remove the "- " before it, and line it up '
            f"under {partner}."
        )

    def _say(self, fields: dict[str, Node]) -> Say:
        user, assistant = (
            self._note_said(fields[key].text()) if key in fields else None
            for key in ("user", "assistant")
        )
        last = self.moves[-1] if self.moves else None
        before = last.action if last and last.conversation == self._conversation else None
        # The model would answer that step, and this would be a second reply.
        if user is None and isinstance(before, Say) and before.assistant is None:
            key = next(key for key in fields if key in ("assistant", "calls"))
            raise fields[key].refusal(
                f'{key} belongs to the step above; remove the "- " before it, and line it up '
                "under user."
            )
        for key in ("padding", "pin"):
            if key in fields and user is None:
                raise fields[key].refusal(f"{key} needs a user message; add user to this step.")
        padding = fields["padding"].count(0, _MOST_PADDING) if "padding" in fields else 0
        self._padding += padding
        if self._padding > _MOST_PADDING:
            raise fields["padding"].refusal(
                f"the padding adds up to over {_MOST_PADDING:,} tokens."
            )
        rounds = fields["calls"].one_or_more() if "calls" in fields else []
        return Say(
            user,
            tuple(tuple(map(self._call, each.one_or_more())) for each in rounds),
            assistant,
            padding,
            "pin" in fields and fields["pin"].flag(),
            _expectations(fields["expect"]) if "expect" in fields else (),
        )

    def _call(self, node: Node) -> Call:
        fields = node.fields(("name", "arguments", "result"), ("name",))
        arguments, result = (
            self._note_said(_text_or_json(fields[key])) if key in fields else None
            for key in ("arguments", "result")
        )
        return Call(fields["name"].text(), arguments or "{}", result)

    def _pin(self, node: Node) -> Pin:
        text = node.text()
        self._pins += 1
        if self._pins > _MOST_PINS:
            raise node.refusal(f'there are over {_MOST_PINS} pin steps; use "pin: true".')
        if not any(holds(said, text) for said in self._said[self._conversation]):
            raise node.refusal(
                f"no earlier step of this conversation says {excerpt(text, 40)!r}; give words of "
                'the message to pin, or add "pin: true" to its own step.'
            )
        return Pin(text)

    def _wait(self, node: Node) -> Wait:
        try:
            # A bare number could be meant as minutes, and then the check would pass too easily.
            seconds = Duration().read(text if (text := node.text())[-1].isalpha() else "")
        except ValueError:
            found = excerpt(str(node.data()), 40)
            raise node.refusal(f"wait takes {Duration.takes}, not {found!r}.") from None
        self._waited += seconds
        if self._waited > _LONGEST_WAIT:
            raise node.refusal("the waits add up to over 100 years; shorten them.")
        return Wait(seconds)

    def _load(self, name: Node, number: Node | None) -> Load:
        file = name.text()
        with name.locating_errors():
            found = self._transcripts(file)
        if number is None and len(found) != 1:
            raise name.refusal(
                f"{file} has {counted(len(found), 'conversation')}; choose one by adding "
                '"number: 1" to this step.'
            )
        transcript = found[number.count(1, len(found)) - 1 if number else 0]
        self._said[self._conversation] += map(readable_data, transcript.messages)
        return Load(transcript)

    def _switch(self, conversation: Node | None, named_owner: Node | None) -> None:
        owner = _name(named_owner) if named_owner else self._owners[self._conversation]
        if conversation:
            name = _name(conversation)
        else:
            theirs = [name for name, whose in self._owners.items() if whose == owner]
            name = theirs[-1] if theirs else str(owner)
        if named_owner and self._owners.get(name, owner) != owner:
            if any(move.conversation == name for move in self.moves):
                raise named_owner.refusal(
                    f"the conversation {name!r} has begun without {owner!r} as its owner; give "
                    "this one another name."
                )
            del self._owners[name]
        self._conversation, self._owners[name] = name, self._owners.pop(name, owner)

    def _note_said(self, text: str) -> str:
        self._said[self._conversation].append(text)
        return text


def _step_fields(step: Node) -> dict[str, Node]:
    if step.value in ("clear", "reopen"):
        return {str(step.value): Node("", step.file, step.line, str(step.value))}
    step = Node(step.value or "", step.file, step.line, "a step")
    for key, node in step.value.items() if isinstance(step.value, dict) else ():
        if key in _EXPECT_KEYS:
            raise node.refusal(f'{key} belongs under "expect:"; indent it there.')
    fields = step.fields(_KEYS)
    first = next(iter(fields))
    kind = next(kind for kind in _KINDS if first in kind)
    for key, node in fields.items():
        if key not in kind:
            mend = "put it on a step with user" if key == "expect" else 'begin another with "- "'
            raise node.refusal(f"{key} cannot share a step with {first}; {mend}.")
    return fields


def _expectations(node: Node) -> tuple[Expectation, ...]:
    found = []
    for key, value in node.fields(_EXPECT_KEYS).items():
        if key in TEXT_KEYS:
            found += [Expectation(key, each.text(), each.line) for each in value.one_or_more()]
        else:
            amount = value.flag() if key == "valid" else value.count(1, 10**9)
            found.append(Expectation(key, amount, value.line))
    if not found:
        raise node.refusal('expect is empty; add a line such as "prompt_contains: ...".')
    return tuple(found)


def _text_or_json(node: Node) -> str:
    return node.value if isinstance(node.value, str) else to_json(node.data())


def _name(node: Node) -> str:
    text = node.text()
    with node.locating_errors():
        return checked_name(text, node.label)
