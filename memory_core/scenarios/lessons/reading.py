"""Reading a lesson file."""

from collections.abc import Collection
from dataclasses import replace
from importlib.resources import files

from memory_core.errors import InvalidInput
from memory_core.policies.registry import suggestion
from memory_core.scenarios.document import Node, decoded, documents
from memory_core.scenarios.lessons.claims import NUMBERS, a_few, figure_names, read_claims
from memory_core.scenarios.lessons.lesson import (
    PICTURES,
    SIZES,
    Choice,
    Lesson,
    Option,
    Script,
    names_in,
    text_with,
)
from memory_core.scenarios.lessons.scripts import read_script
from memory_core.scenarios.lessons.words import WORDS
from memory_core.scenarios.scenario import Say

MOST_BYTES = 64_000

_REQUIRED = ("title", "idea", "question", "choices", "reveal", "control", "lanes", "steps")
_OPTIONAL = (
    *("about", "takeaway", "claim", "picture", "system", "idea_steps", "watch", "words"),
    *("size", "cover_question"),
)
_OPTION_KEYS = ("label", "value", "start", "note", "steps", "claim", "watch")
_LABEL, _PARAGRAPH = 120, 500


def read_lesson(data: bytes, file: str) -> Lesson:
    if len(data) > MOST_BYTES:
        raise InvalidInput(f"{file} is over the limit of 64 KB for a lesson.")
    source = decoded(data, file)
    first, *others = documents(source, file, "a lesson")
    if others:
        raise others[0].refusal("a file holds one lesson; move this one to a file of its own.")
    return _Reader(first).lesson(source)


def shipped_files() -> dict[str, bytes]:
    """By name, in the order in which they are taught."""
    found = sorted(files(__package__).iterdir(), key=lambda each: each.name)
    return {each.name: each.read_bytes() for each in found if each.name.endswith(".yaml")}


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
        nodes = _several(control["options"], 6)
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
            title=text_with(fields["title"], (), _LABEL),
            about=text_with(fields["about"], (), _LABEL) if "about" in fields else "",
            idea=tuple(map(self._text, a_few(fields["idea"]))),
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
            size=_size(fields.get("size")),
            covers_question="cover_question" in fields and fields["cover_question"].flag(),
            words=_words(fields.get("words")),
        )

    def _text(self, node: Node | None, longest: int = _PARAGRAPH) -> str:
        return text_with(node, self._figures, longest) if node else ""

    def _choices(self, node: Node) -> tuple[tuple[Choice, ...], int]:
        entries = [
            each.fields(("text", "right", "true_if"), ("text",)) for each in _several(node, 4)
        ]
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
        value = text_with(fields["value"], (), _LABEL) if "value" in fields else ""
        own = fields["steps"].items() if "steps" in fields else []
        scripts = self._scripts([*self._fields["steps"].items(), *own], value)
        claims = read_claims(fields.get("claim"), self._lanes)
        if is_start:
            claims += read_claims(self._fields.get("claim"), self._lanes)
        says = (move.action for move in scripts[0].moves if isinstance(move.action, Say))
        expected = frozenset(each.line for say in says for each in say.expect)
        watch = a_few(fields.get("watch", self._fields.get("watch")))
        return Option(
            self._text(fields["label"], _LABEL),
            value,
            self._text(fields.get("note")),
            scripts,
            claims,
            expected if is_start else expected.intersection(_lines(own)),
            fields["label"].line,
            tuple(text_with(each, (), _LABEL) for each in watch),
        )

    def _scripts(self, steps: list[Node], value: str) -> tuple[Script, ...]:
        system, joined = self._fields.get("system"), replace(self._fields["steps"], value=steps)
        lanes = self._lanes.values()
        return tuple(read_script(lane["policy"], system, joined, value) for lane in lanes)

    def _opening(self, value: str) -> tuple[Script, ...]:
        steps = self._fields["steps"].items()
        if count := self._fields.get("idea_steps"):
            return self._scripts(steps[: count.count(1, len(steps))], value)
        spoken = (n for n, step in enumerate(steps, 1) if {"user", "filler"} & _keys(step))
        return self._scripts(steps[: next(spoken, None)], value)

    def _picture(self, node: Node | None) -> str:
        if node is None:
            return "prompt" if len(self._lanes) == 1 else "lanes"
        if (name := node.text()) not in PICTURES:
            raise node.refusal(f"there is no such picture{suggestion(name, list(PICTURES))}")
        if name == "prompt" and len(self._lanes) > 1:
            raise node.refusal('this picture shows one lane; remove lane b, or write "lanes".')
        return name


def _size(node: Node | None) -> str:
    if node and node.text() not in SIZES:
        raise node.refusal(f"there is no such size{suggestion(node.text(), list(SIZES))}")
    return node.text() if node else SIZES[0]


def _several(node: Node, most: int) -> list[Node]:
    if not 2 <= len(entries := node.items()) <= most:
        raise node.refusal(f"{node.label} takes 2 to {most} entries, not {len(entries)}.")
    return entries


def _marked(entries: list[dict[str, Node]], key: str) -> int | None:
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
    own = {key: text_with(each, names_in(WORDS[key]), 2 * _LABEL) for key, each in given.items()}
    return WORDS | own
