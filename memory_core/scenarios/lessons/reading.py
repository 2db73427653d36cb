"""Read a lesson file, and refuse one that would cause more work than the limits here allow."""

from collections.abc import Collection
from dataclasses import replace
from importlib.resources import files

from memory_core.errors import InvalidInput
from memory_core.policies.spec import parse_spec
from memory_core.scenarios.lessons.claims import NUMBERS, figure_names, limited_list, read_claims
from memory_core.scenarios.lessons.lesson import (
    PICTURES,
    SIZES,
    WORDS,
    Choice,
    LaneScript,
    Lesson,
    Option,
    fill_placeholders,
    placeholders_in,
    slide_text,
)
from memory_core.scenarios.reading import read_policy
from memory_core.scenarios.scenario import Filler, Move, Reopen, Say
from memory_core.scenarios.steps import read_steps
from memory_core.scenarios.yaml_nodes import Node, decode_file, documents

MOST_BYTES = 64_000

_REQUIRED = ("title", "idea", "question", "choices", "reveal", "control", "lanes", "steps")
_OPTIONAL = (
    *("about", "takeaway", "claim", "picture", "system", "idea_steps", "watch", "words"),
    *("size", "cover_question", "explore"),
)
_OPTION_KEYS = ("label", "value", "start", "note", "steps", "claim", "watch")
_LABEL, _PARAGRAPH = 120, 500

_PLAIN_CHAT = "takes one conversation of user, filler and system steps, without pins"

_MOST_CALLS = 100
_MOST_PADDING = 5000
_MOST_RESTARTS = 2
_MOST_STEPS = 60
_MOST_EXPECTATIONS = 10
_LONGEST_POLICY = 500
_MOST_CHARACTERS = 20_000


def read_lesson(data: bytes, file: str) -> Lesson:
    if len(data) > MOST_BYTES:
        raise InvalidInput(f"{file} is over the limit of 64 KB for a lesson.")
    source = decode_file(data, file)
    first, *others = documents(source, file, "a lesson")
    if others:
        raise others[0].refusal("a file holds one lesson; move this one to a file of its own.")
    return _Reader(first).lesson(source)


def shipped_files() -> dict[str, bytes]:
    """Return the built-in lessons' files by name, in the order in which they are taught."""
    found = [each for each in files(__package__).iterdir() if each.name.endswith(".yaml")]
    found.sort(key=lambda each: int(each.name.partition("-")[0]))
    return {each.name: each.read_bytes() for each in found}


class _Reader:
    def __init__(self, root: Node) -> None:
        self._root = root
        self._fields = root.fields((*_REQUIRED, *_OPTIONAL), _REQUIRED)
        lanes = self._fields["lanes"].fields(("a", "b"), ("a",))
        self._lanes = {
            key: lanes[key].fields(("name", "policy"), ("policy",)) for key in sorted(lanes)
        }
        self._figures = ["setting", *figure_names(self._lanes, (*NUMBERS, "reply"))]

    def lesson(self, source: str) -> Lesson:
        fields = self._fields
        control = fields["control"].fields(("label", "options"), ("label", "options"))
        nodes = _two_or_more(control["options"], 6)
        settings = [each.fields(_OPTION_KEYS, ("label",)) for each in nodes]
        start = _marked(settings, "start") or 0
        options = tuple(self._option(each, n == start) for n, each in enumerate(settings))
        if len({option.scripts for option in options}) == 1:
            raise control["options"].refusal(
                'these options change nothing; give each a "value:", and write {setting} in a '
                "policy or a step."
            )
        choices, answer = self._choices(fields["choices"])
        if not (options[start].claims or options[start].expect_lines or choices[answer].true_if):
            raise self._root.refusal(
                'this lesson claims nothing, so it could never be wrong; add "true_if:" to the '
                'right choice, with a claim such as "a.reply has Klaus".'
            )
        return Lesson(
            file=self._root.file,
            source=source,
            title=slide_text(fields["title"], (), _LABEL),
            about=slide_text(fields["about"], (), _LABEL) if "about" in fields else "",
            idea=tuple(map(self._text, limited_list(fields["idea"]))),
            question=self._text(fields["question"]),
            choices=choices,
            answer=answer,
            reveal=self._text(fields["reveal"]),
            control=self._text(control["label"]),
            options=options,
            start=start,
            takeaway=self._text(fields.get("takeaway")),
            picture=self._picture(fields.get("picture")),
            lanes=tuple(self._text(lane.get("name"), _LABEL) for lane in self._lanes.values()),
            opening=self._opening(options[start].value),
            size=fields["size"].choice(SIZES, "size") if "size" in fields else SIZES[0],
            covers_question="cover_question" in fields and fields["cover_question"].flag(),
            ends_in_explore=_ends_in_explore(fields.get("explore"), options),
            words=_words(fields.get("words")),
        )

    def _text(self, node: Node | None, longest: int = _PARAGRAPH) -> str:
        return slide_text(node, self._figures, longest) if node else ""

    def _choices(self, node: Node) -> tuple[tuple[Choice, ...], int]:
        nodes = _two_or_more(node, 4)
        entries = [each.fields(("text", "right", "true_if"), ("text",)) for each in nodes]
        if (answer := _marked(entries, "right")) is None:
            raise node.refusal('no choice is the right one; add "right: true" to one.')
        choices = (
            Choice(
                self._text(each["text"], _LABEL),
                read_claims(each.get("true_if"), self._lanes),
                each["text"].line,
            )
            for each in entries
        )
        return tuple(choices), answer

    def _option(self, fields: dict[str, Node], is_start: bool) -> Option:
        value = slide_text(fields["value"], (), _LABEL) if "value" in fields else ""
        own = fields["steps"].items() if "steps" in fields else []
        scripts = self._scripts([*self._fields["steps"].items(), *own], value)
        claims = read_claims(fields.get("claim"), self._lanes)
        if is_start:
            claims += read_claims(self._fields.get("claim"), self._lanes)
        says = (move.action for move in scripts[0].moves if isinstance(move.action, Say))
        expected = frozenset(each.line for say in says for each in say.expect)
        watch = limited_list(fields.get("watch", self._fields.get("watch")))
        return Option(
            self._text(fields["label"], _LABEL),
            value,
            self._text(fields.get("note")),
            scripts,
            claims,
            expected if is_start else expected.intersection(_lines(own)),
            fields["label"].line,
            tuple(slide_text(each, (), _LABEL) for each in watch),
        )

    def _scripts(self, steps: list[Node], value: str) -> tuple[LaneScript, ...]:
        system, joined = self._fields.get("system"), replace(self._fields["steps"], value=steps)
        lanes = self._lanes.values()
        return tuple(_read_script(lane["policy"], system, joined, value) for lane in lanes)

    def _opening(self, value: str) -> tuple[LaneScript, ...]:
        steps = self._fields["steps"].items()
        if count := self._fields.get("idea_steps"):
            return self._scripts(steps[: count.count(1, len(steps))], value)
        spoken = (n for n, step in enumerate(steps, 1) if {"user", "filler"} & _keys(step))
        return self._scripts(steps[: next(spoken, None)], value)

    def _picture(self, node: Node | None) -> str:
        if node is None:
            return "prompt" if len(self._lanes) == 1 else "lanes"
        name = node.choice(PICTURES, "picture")
        if name == "prompt" and len(self._lanes) > 1:
            raise node.refusal('this picture shows one lane; remove lane b, or write "lanes".')
        return name


def _ends_in_explore(node: Node | None, options: tuple[Option, ...]) -> bool:
    if node is None or not node.flag():
        return False
    if not all(script.is_plain_chat for option in options for script in option.scripts):
        raise node.refusal(f"Explore {_PLAIN_CHAT}.")
    return True


def _two_or_more(node: Node, most: int) -> list[Node]:
    if not 2 <= len(entries := node.items()) <= most:
        raise node.refusal(f"{node.label} takes 2 to {most} entries, not {len(entries)}.")
    return entries


def _marked(entries: list[dict[str, Node]], key: str) -> int | None:
    """Return the index of the one entry whose `key` is true, or None."""
    marked = [n for n, each in enumerate(entries) if key in each and each[key].flag()]
    if len(marked) > 1:
        raise entries[marked[1]][key].refusal(f'only one entry can have "{key}: true"; remove one.')
    return marked[0] if marked else None


def _keys(node: Node) -> set[str]:
    return set(node.value) if isinstance(node.value, dict) else set()


def _lines(nodes: Collection[Node]) -> set[int]:
    found = {node.line for node in nodes}
    for value in (node.value for node in nodes if not isinstance(node.value, str)):
        found |= _lines(value.values() if isinstance(value, dict) else value)
    return found


def _words(node: Node | None) -> dict[str, str]:
    given = node.fields(list(WORDS)) if node else {}
    own = {
        key: slide_text(each, placeholders_in(WORDS[key]), 2 * _LABEL)
        for key, each in given.items()
    }
    return WORDS | own


def _read_script(policy: Node, system: Node | None, steps: Node, setting: str) -> LaneScript:
    """Read one lane's policy and steps at one setting of the control."""
    spec = read_policy(_with_setting(policy, setting))
    if len(spec) > _LONGEST_POLICY:
        raise policy.refusal(f"policy is over {_LONGEST_POLICY} characters; shorten it.")
    if parse_spec(spec).needs_embedder or parse_spec(spec).needs_model:
        raise policy.refusal(
            "a lesson runs without any model or download; remove retriever=semantic and "
            "summariser=model."
        )
    steps = _with_setting(steps, setting)
    opening = _with_setting(system, setting).text() if system else None
    moves = read_steps(steps)
    _check_limits(steps, moves, len(opening or ""))
    last = moves[-1].action if moves else None
    if not (isinstance(last, Say) or (isinstance(last, Filler) and last.turns)):
        raise steps.items()[-1].refusal(
            "the picture shows the last model call, so these steps must end with user or filler."
        )
    script = LaneScript(spec, opening, moves)
    expects = any(isinstance(move.action, Say) and move.action.expect for move in moves)
    if script.reads_ahead and (expects or not script.is_plain_chat):
        raise policy.refusal(f'a policy that reads ahead {_PLAIN_CHAT} or "expect".')
    return script


def _with_setting(node: Node, setting: str) -> Node:
    """Return a copy of the node with the control's value in place of each {setting}."""
    if isinstance(node.value, str):
        return replace(node, value=fill_placeholders(node.value, {"setting": setting}))
    if isinstance(node.value, list):
        return replace(node, value=[_with_setting(each, setting) for each in node.value])
    if list(node.value) == ["setting"]:
        # Without quotes, YAML reads a {setting} that stands alone as keys.
        return replace(node, value=setting)
    entries = {key: _with_setting(each, setting) for key, each in node.value.items()}
    return replace(node, value=entries)


def _check_limits(steps: Node, moves: tuple[Move, ...], characters: int) -> None:
    actions = [move.action for move in moves]
    says = [each for each in actions if isinstance(each, Say)]
    calls = sum(1 + sum(map(len, say.rounds)) for say in says)
    calls += sum(each.turns for each in actions if isinstance(each, Filler))
    for amount, most, what in (
        (len(moves), _MOST_STEPS, "steps"),
        (calls, _MOST_CALLS, "turns and tool calls"),
        (sum(say.padding for say in says), _MOST_PADDING, "tokens of padding"),
        (sum(len(say.expect) for say in says), _MOST_EXPECTATIONS, "expectations"),
        (actions.count(Reopen()), _MOST_RESTARTS, "reopen steps"),
        (characters + len(str(steps.data())), _MOST_CHARACTERS, "characters"),
    ):
        if amount > most:
            raise steps.refusal(
                f"a lane of a lesson may have {most:,} {what}, and this has {amount:,}; shorten it."
            )
