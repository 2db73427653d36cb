"""A lesson's own words for the page, as HTML."""

from typing import NamedTuple

from memory_core.scenarios.lessons.lesson import Lesson, filled
from memory_core.scenarios.lessons.words import READER_WORDS
from memory_core.ui.literal import in_html, in_markdown


class Wording(NamedTuple):
    lesson: Lesson

    def __call__(self, key: str, **values: object) -> str:
        texts = {name: f"{v:,}" if isinstance(v, int) else v for name, v in values.items()}
        return in_html(filled(self.lesson.words[key], texts))

    def label(self, key: str) -> str:
        """Return the words for a widget's label, which Streamlit reads as Markdown."""
        return in_markdown(self.lesson.words[key])

    def messages(self, count: int) -> str:
        return self("one_message") if count == 1 else self("messages", count=count)

    def reply(self, text: str) -> str:
        for key, phrase in READER_WORDS.items():
            if text.startswith(phrase):
                return self(key) + in_html(text.removeprefix(phrase))
        return in_html(text)


def div(name: str, *inside: str) -> str:
    """`inside` is HTML."""
    return f'<div class="{name}">{"".join(inside)}</div>'
