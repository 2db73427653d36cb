"""The rows of "Ask the model": each distinct prompt, its reply, and how that differs."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from markupsafe import Markup

from memory_core.analysis.agent_runs import command_outputs, split_at_fences
from memory_core.analysis.asking import Answer, Request, moment_at, request_of, why_unsendable
from memory_core.analysis.checker import PROBLEMS
from memory_core.analysis.facts import Need
from memory_core.analysis.facts.presence import Presence
from memory_core.analysis.misses import facts_of
from memory_core.analysis.reply_diff import Call, CallDiff, ReplyDiff, calls_in, diff_replies
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.errors import InvalidInput
from memory_core.json_data import Json, to_json
from memory_core.messages import data_of, excerpt, text_of
from memory_core.ui.common.html import NO_HTML, render
from memory_core.ui.common.styles import KIND_STYLES

# In characters. A row is about three lines until it is unfolded.
_TEXT_LENGTH, _VALUE_LENGTH, _LEAD_LENGTH = 140, 52, 18


class Row(NamedTuple):
    """One prompt, under the titles of all the policies that give it."""

    titles: list[str]
    moment: Moment | None = None
    request: Request | None = None
    unsendable: str = ""
    """Why there is no request."""
    lacks: Sequence[Need] = ()
    """The needed values that the prompt does not have."""


class _Argument(NamedTuple):
    name: str
    value: str | None
    recorded: str | None = None
    differs: bool = False


class StepRows:
    """One step under several policies. It renders the recorded reply, and a row for each prompt."""

    def __init__(self, timelines: Mapping[str, Timeline], seq: int, needed: Sequence[Need]) -> None:
        moments = {title: moment_at(timeline, seq) for title, timeline in timelines.items()}
        found = [(timelines[title].past, each.step) for title, each in moments.items() if each]
        if not found:
            raise InvalidInput("No row has this step, so there is no prompt to send.")
        past, self.step = found[0]
        self._recorded, self._needed = data_of(past.messages[seq]), needed
        self._facts, self._by_commands = facts_of(past), bool(command_outputs(past.messages))
        self.recorded_calls = calls_in(self._recorded, self._by_commands)
        by_prompt: dict[Request | str, Row] = {}
        for title, moment in moments.items():
            row = self._row(timelines[title], moment)
            by_prompt.setdefault(row.request or title, row).titles.append(title)
        self.rows = list(by_prompt.values())
        self.requests = [row.request for row in self.rows if row.request]

    def recorded_html(self) -> Markup:
        calls = [CallDiff(call, call, []) for call in self.recorded_calls]
        needs = render("ask.needs", "Needed values", "", self._needed)
        return render("ask.recorded", self._reply_html(self._recorded, calls), needs)

    def waiting_html(self, row: Row, status: str, text: str = "") -> Markup:
        """Render a row that has no reply: its status, and the end of any text so far."""
        tail = text if len(text) <= _TEXT_LENGTH else f"…{text[-_TEXT_LENGTH:]}"
        return self._row_html(row, render("ask.status", status, tail), self._prompt_needs(row))

    def failed_html(self, row: Row, heading: str, reason: str) -> Markup:
        return self._row_html(row, render("ask.failure", heading, reason), self._prompt_needs(row))

    def answered_html(self, row: Row, answer: Answer, *, is_compared: bool) -> Markup:
        """Render a row with its reply. One that is not compared gets only its prompt's marks."""
        reply = answer.message or {}
        diff = diff_replies(
            reply, self._recorded, self._needed, self._facts, by_commands=self._by_commands
        )
        is_cut_off = answer.report.get("finish_reason") == "length"
        marks = self._marks(row, diff) if is_compared else self._prompt_needs(row)
        return self._row_html(row, self._reply_html(reply, diff.calls, is_cut_off), marks)

    def _row(self, timeline: Timeline, moment: Moment | None) -> Row:
        # A replay leaves damaged messages out, so the same seq may be another reply there.
        if moment is None or data_of(timeline.past.messages[moment.step.seq]) != self._recorded:
            return Row([], unsendable="This row has no such step.")
        if reason := why_unsendable(moment.step):
            return Row([], unsendable=reason)
        presence, record = Presence(timeline.past, self._facts), moment.step.record
        lacks = [need for need in self._needed if not presence.has(record, need.value)]
        return Row([], moment, request_of(moment.step), lacks=lacks)

    def _row_html(self, row: Row, reply: Markup, marks: Markup) -> Markup:
        prompt = NO_HTML
        if row.moment and row.request:
            by_kind = row.moment.tokens_by_kind
            weights = [(kind, by_kind.get(kind, 0)) for kind in KIND_STYLES]
            largest = max(1, *(request.tokens for request in self.requests))
            origin = "observed" if row.moment.step.observed else "simulated"
            figures = [(f"{row.request.tokens:,} tokens, {origin}", False)]
            meter = render("common.meter", weights, largest, "token", figures)
            faults = {PROBLEMS[each.code]: each.explanation for each in row.moment.problems}
            prompt = render("ask.prompt", meter, len(row.titles) > 1, faults)
        return render("ask.row", row.titles, prompt, reply, marks)

    def _prompt_needs(self, row: Row) -> Markup:
        if not (row.request and self._needed):
            return NO_HTML
        return render("ask.prompt_needs", row.lacks, len(self._needed))

    def _marks(self, row: Row, diff: ReplyDiff) -> Markup:
        groups = [
            ("Not in its prompt", "✕", [need for need in diff.unused if need in row.lacks]),
            ("In its prompt, unused", "○", [need for need in diff.unused if need not in row.lacks]),
            ("Used, yet not in its prompt", "!", [need for need in diff.used if need in row.lacks]),
        ]
        return render("ask.marks", *_verdict(diff), len(diff.used), len(self._needed), groups)

    def _reply_html(self, reply: Json, calls: list[CallDiff], is_cut_off: bool = False) -> Markup:
        text = "\n".join(filter(None, [text_of(reply), str(reply.get("refusal") or "")]))
        words = " ".join(split_at_fences(text)[0]) if self._by_commands else text
        start = excerpt(words, _TEXT_LENGTH // 2 if calls else _TEXT_LENGTH)
        briefs = [(each.call.tool, _arguments(each)) for each in calls]
        written = [_in_full(each.call) for each in calls if each.call.tool is not None]
        is_whole = start == words.strip() and all(
            argument.value == each.call.shown(argument.name)
            for each, (_, arguments) in zip(calls, briefs, strict=True)
            for argument in arguments
        )
        whole = "" if is_whole else "\n\n".join(filter(None, [text, *written]))
        return render("ask.reply", start, briefs, whole, is_cut_off)


def _verdict(diff: ReplyDiff) -> tuple[bool, str]:
    """Tell whether the calls are the recorded ones, and put that in words."""
    calls = [*(each.call for each in diff.calls), *diff.not_made]
    noun = "command" if all(call.tool is None for call in calls) else "tool call"
    extra = _tools([each.call for each in diff.calls if each.reference is None])
    lacking = _tools(diff.not_made)
    match diff.verdict:
        case "no_calls":
            return True, ""
        case "same":
            return True, f"Same {noun}{'s' if len(calls) > 1 else ''}"
        case "other_arguments" if noun == "command":
            return False, "Another command"
        case "other_arguments":
            names = dict.fromkeys(name for each in diff.calls for name in each.differing)
            return (
                False,
                f"Same tool, other {excerpt(', '.join(filter(None, names)), 60) or 'input'}",
            )
        case "no_call":
            return False, f"No {noun}"
        case "unexpected":
            return False, f"A {noun}, where the recorded reply has none"
    if extra and lacking:
        return False, f"Another tool: {extra}, not {lacking}"
    return False, f"Also calls {extra}" if extra else f"Leaves out a call of {lacking}"


def _tools(calls: list[Call]) -> str:
    return excerpt(", ".join(dict.fromkeys(call.tool or "a command" for call in calls)), 60)


def _arguments(diff: CallDiff) -> list[_Argument]:
    """List a call's arguments in brief. One that differs is cut to where it begins to differ."""
    listed, length = [], _VALUE_LENGTH // (1 if len(diff.call.arguments) == 1 else 2)
    for name in dict.fromkeys([*diff.call.arguments, *diff.differing]):
        ours = diff.call.shown(name)
        if diff.reference is None or name not in diff.differing:
            listed.append(_Argument(name, _brief(ours, length=length)))
            continue
        theirs = diff.reference.shown(name)
        if ours == theirs:  # The text "1" and the number 1.
            ours, theirs = (to_json(call.arguments[name]) for call in (diff.call, diff.reference))
        alike = sum(takewhile(bool, map(eq, ours or "", theirs or "")))
        start = alike - _LEAD_LENGTH if alike > _VALUE_LENGTH - _LEAD_LENGTH else 0
        listed.append(_Argument(name, _brief(ours, start), _brief(theirs, start), differs=True))
    return listed


def _brief(text: str | None, start: int = 0, length: int = _VALUE_LENGTH) -> str | None:
    """Cut a value to one short line. Its spaces stay, since they may be what differs."""
    if text is None:
        return None
    stop = start + length
    piece = text[start:stop].replace("\n", "↵")
    return f"{'…' if start else ''}{piece}{'…' if len(text) > stop else ''}"


def _in_full(call: Call) -> str:
    lines = [f"{name}: {call.shown(name)}" if name else call.shown(name) for name in call.arguments]
    return "\n".join(filter(None, [call.tool, *lines]))
