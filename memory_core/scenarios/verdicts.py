"""Judge a scenario step's expectations against its prompts and reply, and explain failures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from memory_core.analysis import provider_edits
from memory_core.analysis.checker import PROBLEMS
from memory_core.analysis.find.at_step import locate, named
from memory_core.analysis.find.remedies import remedy
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.engine import Prompt, step_in_words
from memory_core.json_data import to_json
from memory_core.messages import KINDS, Message, counted, excerpt, holds, readable, readable_data
from memory_core.scenarios.scenario import Expectation

CAUSES = {
    "lost": "Memory lost it",
    "kept": "Memory sent it",
    "model": "The prompt had it, and the model missed it",
    "invented": "The model came up with it",
    "edited": "The provider edited the prompt",
    "unsaid": "It was never said",
    "script": "The reply is scripted",
    "size": "Too many tokens",
    "invalid": "Invalid prompt",
    "valid": "Valid prompt",
    "too_large": "Could not fit",
    "unmatched": "Not observed",
    "untested": "Not tested",
}
INCONCLUSIVE = ("unmatched", "untested")
"""The causes that show neither a pass nor a fault."""


class Verdict(NamedTuple):
    """Whether one expectation held, and why."""

    expectation: Expectation
    cause: str | None
    """One of `CAUSES`, or None if the expectation held."""
    explanation: str
    conversation: str | None = None
    step: str | None = None
    """The label of the step that shows it."""
    doubt: str = ""
    """A warning that the expectation tests no memory, although it held; or ""."""

    @property
    def sentence(self) -> str:
        return f"{CAUSES[self.cause]}. {self.explanation}" if self.cause else self.explanation


@dataclass(frozen=True)
class Judge:
    """Judges the model calls of one scenario step. Texts are looked for in the last call.

    An expectation that could not have failed is reported as untested, and never as a pass.
    """

    timeline: Timeline
    conversation: str
    moments: Sequence[Moment]
    elsewhere: Mapping[str, Sequence[Message]]
    """What the scenario's other conversations had said by then."""
    is_scripted: bool = False
    is_recording: bool = False

    def verdicts(self, expectations: Sequence[Expectation]) -> Iterator[Verdict]:
        for each in expectations:
            moment = self.moments[-1]
            if each.key == "valid":
                moment = next((m for m in self.moments if m.problems), moment)
                cause, words = self._validity(moment, bool(each.value))
            elif moment.step.too_large:
                cause, words = "too_large", f"Nothing was sent. {moment.step.too_large}"
            elif each.key == "max_tokens":
                moment = max(self.moments, key=lambda m: m.step.prompt.tokens)
                cause, words = self._size(moment, int(each.value))
            elif each.key.startswith("prompt"):
                cause, words = self._in_prompt(str(each.value), each.key.endswith("contains"))
            else:
                cause, words = self._in_reply(str(each.value), each.key.endswith("contains"))
            if not cause and (why := self._why_untested(each.key, str(each.value))):
                cause, words = "untested", why
            doubt = "" if cause else self._doubt(each.key, str(each.value))
            yield Verdict(each, cause, words, self.conversation, moment.step.label, doubt)

    def _why_untested(self, key: str, text: str) -> str:
        """Say why an expectation that held could not have failed, if it could not."""
        if key == "prompt_lacks" and self.is_recording and not self._was_said(text):
            return f"Nobody had said {named(text)}, so no memory could have sent it."
        if key == "prompt_contains" and self._only_the_question_has(text):
            return (
                f"Only the question itself brings {named(text)} into the prompt; the earlier "
                "message with it was not sent. Ask without it."
            )
        if key == "prompt_contains" and self._only_instructions_have(text):
            return (
                f"The instructions or tools had {named(text)} before the user said it, and nothing "
                "else brings it into the prompt. Use another value."
            )
        return ""

    def _doubt(self, key: str, text: str) -> str:
        if key == "prompt_contains" and self._question_with(text):
            return f"the question itself has {named(text)}, so this tests no memory."
        # A scenario that is played says all that it says, so here the text is only a guard.
        if key == "prompt_lacks" and not self._was_said(text):
            return f"nobody has said {named(text)}, so no memory could have sent it."
        if key.startswith("reply") and self.is_scripted:
            return f"{key} reads a scripted reply, so it tests no model."
        return ""

    def _question_with(self, text: str) -> Message | None:
        turn = self.moments[-1].step.turn
        asked = (m for m in self.timeline.past.messages if (m.kind, m.turn) == ("user", turn))
        return next((message for message in asked if holds(readable(message), text)), None)

    def _only_the_question_has(self, text: str) -> bool:
        """Tell whether the text was said earlier, and is sent only because it is asked about."""
        if not (question := self._question_with(text)):
            return False
        sent = map(readable_data, self.moments[-1].step.prompt.messages)
        if any(holds(each.replace(readable(question), "", 1), text) for each in sent):
            return False
        earlier = self.timeline.past.messages[: question.seq]
        return _any_holds(earlier, text) or bool(self._other_speakers(text))

    def _only_instructions_have(self, text: str) -> bool:
        """Tell whether the user's text is sent only by instructions or tools that had it anyway."""
        past, step = self.timeline.past, self.moments[-1].step
        users = (each for each in past.messages[: step.seq] if each.kind == "user")
        told = next((each for each in users if holds(readable(each), text)), None)
        if told is None or any(holds(each, text) for each in _texts(step.prompt, of_talk=True)):
            return False
        first = next(each for each in past.steps if each.seq > told.seq)
        return any(holds(each, text) for each in _texts(first.prompt, of_talk=False))

    def _was_said(self, text: str) -> bool:
        """Tell whether an earlier message had the text, or something added to an earlier prompt."""
        past, seq = self.timeline.past, self.moments[-1].step.seq
        prompts = (step.prompt.messages for step in past.steps if step.seq < seq)
        return (
            _any_holds(past.messages[:seq], text)
            or bool(self._other_speakers(text))
            or any(holds(readable_data(each), text) for prompt in prompts for each in prompt)
        )

    def _other_speakers(self, text: str) -> list[str]:
        return [name for name, said in self.elsewhere.items() if _any_holds(said, text)]

    def _validity(self, moment: Moment, wanted: bool) -> tuple[str | None, str]:
        if not moment.problems:
            return None if wanted else "valid", "The prompt checker finds no fault."
        faults = " ".join(
            f"{PROBLEMS[each.code]} at {step_in_words(moment.step)}: {each.explanation}"
            for each in moment.problems
            if each.code != "too_large"
        )
        cause = "invalid" if faults else "too_large"
        return cause if wanted else None, faults or str(moment.step.too_large)

    def _size(self, moment: Moment, most: int) -> tuple[str | None, str]:
        tokens = moment.step.prompt.tokens
        words = f"The prompt at {step_in_words(moment.step)} is {counted(tokens, 'token')}"
        return ("size", f"{words}, over {most:,}.") if tokens > most else (None, f"{words}.")

    def _in_prompt(self, text: str, wanted: bool) -> tuple[str | None, str]:
        found = locate(self.timeline, self.moments[-1], text)
        words = f"{named(text)} {found.clause}"
        if found.is_in_prompt:
            if why := provider_edits.doubt(
                self.timeline, self.moments[-1], partial(holds, sought=text)
            ):
                return "untested", f"{words} {why}"
            return None if wanted else "kept", words
        if found.said:
            advice = remedy(self.timeline, found.said[0].seq) if wanted else ""
            return "lost" if wanted else None, f"{words} {advice}".strip()
        if others := self._other_speakers(text):
            words = f'{named(text)} was said in the conversation "{others[0]}", and not sent here.'
            return "lost" if wanted else None, words
        return "unsaid" if wanted else None, words

    def _in_reply(self, text: str, wanted: bool) -> tuple[str | None, str]:
        reply = readable(self.timeline.past.messages[self.moments[-1].step.seq])
        quoted = f'The reply was "{excerpt(reply, 160)}"'
        quoted += "" if reply.rstrip().endswith((".", "。", "!", "?", '."')) else "."
        if holds(reply, text) == wanted:
            return None, quoted
        if self.is_scripted:
            return "script", f"{quoted} Remove this step's assistant, and the model will reply."
        cause, words = self._in_prompt(text, wanted)
        if cause is None:
            cause = "model" if wanted else "invented"
        elif cause == "untested":  # The reply is wrong, whatever its model was left to read.
            cause = "edited"
        return cause, f"{words} {quoted}"


def _any_holds(messages: Sequence[Message], text: str) -> bool:
    return any(holds(readable(message), text) for message in messages)


def _texts(prompt: Prompt, of_talk: bool) -> list[str]:
    """List a prompt's talk, or else its instructions and tool definitions."""
    chosen = (each for each in prompt.messages if (KINDS[each["role"]] != "system") == of_talk)
    return [*map(readable_data, chosen), "" if of_talk else to_json(prompt.tools or [])]
