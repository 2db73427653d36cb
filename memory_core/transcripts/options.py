"""What a user may say about a file, and the questions that are asked when a file leaves it open.

A reader never guesses: it raises `OpenQuestions`. A command prints the sentence, which names the
flags, and a page shows the choices. Either way the file is then read again with `ReadOptions`.
"""

import re
import shlex
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from memory_core.errors import InvalidInput
from memory_core.messages import excerpt

IGNORE = "ignore"
EVERYONE_ELSE = "*"
DATE_ORDERS = ("day-first", "month-first")
SPEAKER_ROLES = ("user", "assistant", "system", "tool", IGNORE)
COLUMN_MEANINGS = (
    *("role", "content", "conversation", "time", "date", "order", "name", "reasoning"),
    *("tool_calls", "tool_call_id", IGNORE),
)

_T = TypeVar("_T")


@dataclass(frozen=True)
class ReadOptions:
    """What a file does not say about itself. Names match in any letter case."""

    dates: str | None = None
    """One of `DATE_ORDERS`, for a file whose own dates do not show their order."""
    speakers: Mapping[str, str] = field(default_factory=dict, hash=False)
    """One of `SPEAKER_ROLES` for each name. In a table, "*" stands for every other unknown one."""
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    """One of `COLUMN_MEANINGS` for each heading."""

    def __post_init__(self) -> None:
        if self.dates is not None:
            object.__setattr__(self, "dates", _one_of(DATE_ORDERS, self.dates, "The dates are"))
        speakers = {
            speaker_key(name): _one_of(SPEAKER_ROLES, role, "A speaker is")
            for name, role in self.speakers.items()
        }
        columns = {
            column_key(name): _one_of(COLUMN_MEANINGS, meaning, "A column is")
            for name, meaning in self.columns.items()
        }
        # Sorted, so that equal options are written alike.
        object.__setattr__(self, "speakers", dict(sorted(speakers.items())))
        object.__setattr__(self, "columns", dict(sorted(columns.items())))

    def __or__(self, later: "ReadOptions") -> "ReadOptions":
        return ReadOptions(
            later.dates or self.dates,
            {**self.speakers, **later.speakers},
            {**self.columns, **later.columns},
        )


class Question(NamedTuple):
    """One thing that a file leaves open."""

    text: str
    choices: dict[str, ReadOptions]
    """Each answer in words, with the options that give it."""


class OpenQuestions(InvalidInput):
    """The file can be read once its `questions` are answered. The sentence names the flags."""

    def __init__(self, sentence: str | list[str], questions: Sequence[Question] = ()) -> None:
        self.lines = [sentence] if isinstance(sentence, str) else sentence
        """The sentence in the parts that a command prints, one for each thing to be said."""
        super().__init__(" ".join(self.lines))
        self.questions = list(questions)


class UnknownLayout(OpenQuestions):
    """Questions about a file that may hold no conversation at all, so a ZIP passes over it."""


def ask_together(open_questions: Iterable[OpenQuestions | None]) -> None:
    """Raise all of a file's questions at once, if it has any."""
    if asked := [each for each in open_questions if each]:
        questions = [question for each in asked for question in each.questions]
        raise OpenQuestions([line for each in asked for line in each.lines], questions)


def speaker_question(name: str, said: str, ignoring: str, roles: Sequence[str]) -> Question:
    """Ask for a speaker's role. `ignoring` words the choice of giving it none."""
    choices = {role.capitalize(): ReadOptions(speakers={name: role}) for role in roles}
    choices[ignoring] = ReadOptions(speakers={name: IGNORE})
    sample = f", who says “{excerpt(said, 40)}”" if said.strip() else ""
    return Question(f"Who is “{excerpt(name, 40)}”{sample}?", choices)


def flag(name: str, subject: str, answer: str) -> str:
    """Write a flag as it would be typed in a shell."""
    return f"--{name} {shlex.quote(f'{excerpt(subject, 80)}={answer}')}"


def speaker_key(name: str) -> str:
    # In lower case, "İ" would become two characters, which no longer match it.
    return " ".join(name.replace("İ", "i").lower().split()).strip(" .:") or name


def column_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower()) or heading


def _one_of(allowed: Sequence[str], given: str, subject: str) -> str:
    if (word := given.strip().lower()) not in allowed:
        listed = f"{', '.join(allowed[:-1])} or {allowed[-1]}"
        raise InvalidInput(f"{subject} {listed}, not {excerpt(given, 40)!r}.")
    return word


NO_OPTIONS = ReadOptions()

# Any reader may meet a date, at any depth, so the options are not handed down through them all.
_current = ContextVar("read_options", default=NO_OPTIONS)


def current_options() -> ReadOptions:
    """Return the options of the file that is being read."""
    return _current.get()


def read_with(options: ReadOptions, reader: Generator[_T, None, None]) -> Iterator[_T]:
    """Iterate a reader with `options` as its current ones. Its caller's stay as they are."""
    context = copy_context()
    context.run(_current.set, options)
    try:
        while (item := context.run(next, reader, None)) is not None:
            yield item
    finally:
        reader.close()
