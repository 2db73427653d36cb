"""Renders a lane's meter and sections: the profile, the summary and what was last recalled."""

from contextlib import suppress
from typing import NamedTuple

from markupsafe import Markup

from memory_core.blocks import block, summary_body, summary_message, unmarked
from memory_core.counting import FUNCTION, make_counter
from memory_core.edits import has_lost_text
from memory_core.engine import Conversation, Snapshot, current_sections, snapshot
from memory_core.errors import InvalidInput
from memory_core.hosting.settings import Settings
from memory_core.messages import calls_of, counted, data_of, excerpt, readable
from memory_core.policies.base import Policy, limits_of
from memory_core.policies.evicting import Evicting
from memory_core.policies.long_term import Hybrid
from memory_core.policies.parameters import parameters_of, with_settings
from memory_core.policies.reasons import LIMITS
from memory_core.policies.sections import HAS_EVICTED, SUMMARY_POSITION, SummaryMessageSection
from memory_core.policies.spec import in_words, spec_of
from memory_core.records import StepTaken
from memory_core.spans import covers
from memory_core.text.words import sentences
from memory_core.ui.chat.evicted import count_gaps
from memory_core.ui.common.bubbles import html_bubble, meter
from memory_core.ui.common.cache import TenantCache
from memory_core.ui.common.escaping import escape_html
from memory_core.ui.common.html import NO_HTML, div, note, render, warning_box
from memory_core.ui.common.widgets import Click, html_button

_MOST_RECALLED = 2
_MOST_LINES = 3
_ROOMY_LIMIT = 4000

_tool_sizes = TenantCache[int]("tool definitions", 100)


class LaneSections(NamedTuple):
    """What a lane shows besides its messages."""

    meter: Markup
    leading: Markup = NO_HTML
    """The profile and the summary, which stay in view above the messages."""
    recalled: Markup = NO_HTML
    remarks: Markup = NO_HTML
    tags: dict[int, str] | None = None
    """What became of evicted messages, by seq."""


def lane_sections(
    chat: Conversation, past: Snapshot, policy: Policy, settings: Settings, lane: int
) -> LaneSections:
    state = past.state
    remarks = _profile_offer(past.owner, policy, lane) + _unanswered_call(past)
    if not policy.sections:
        bar, excess = _meter(chat, past, policy, 0, 0)
        return LaneSections(bar, remarks=remarks + excess)
    now = current_sections(chat)
    summary_tokens = _summary_message_tokens(past, policy) or now.summary_tokens
    bar, excess = _meter(chat, past, policy, now.profile_tokens, summary_tokens)

    tags = {line.seq: "in the summary" for line in state.summary.latest.lines}
    if state.summary.latest.written:
        gone = (e.seq for e in past.evictions if e.reason in LIMITS and e.seq >= state.cleared_at)
        tags |= {seq: "summarised" for seq in gone if not covers(state.summary.waiting, seq)}
    recalled, step = NO_HTML, past.steps[-1].record if past.steps else None
    if step and step.seq == state.size - 1 >= state.cleared_at:
        tags |= {hit.seq: "↩ recalled" for hit in step.recalled}
        recalled = _recalled(chat, step)

    # Two sections at full height would leave a small screen no room for the messages.
    most, bubbles = _MOST_LINES - 1 if now.profile and now.summary else _MOST_LINES, NO_HTML
    last = past.messages[-1] if past.messages else None
    reply = last.text if last and last.kind == "assistant" else ""
    if now.profile:
        bubbles += _section_bubble(
            "profile", unmarked(now.profile), now.profile_tokens, most, reply
        )
    if now.summary or now.is_summarising:
        busy = "the model is summarising…" if now.is_summarising else ""
        bubbles += _section_bubble("summary", now.summary, summary_tokens, most, reply, busy)
    leading = bubbles and div("ml-list ml-leading", bubbles)
    remarks += _remarks(past, policy, settings) + excess
    return LaneSections(bar, leading, recalled, remarks, tags)


def with_profile(policy: Policy) -> str:
    """Return the spec of the policy with Profile on, or of one with its limits that has Profile."""
    if "profile" in parameters_of(policy):
        with suppress(InvalidInput):  # Its shares may leave the profile no room.
            return spec_of(with_settings(policy, profile=True))
    max_tokens, max_messages = limits_of(policy)
    if not (max_tokens or max_messages):
        max_tokens = _ROOMY_LIMIT
    return spec_of(Hybrid(max_tokens=max_tokens, max_messages=max_messages, profile=True))


def _meter(
    chat: Conversation, past: Snapshot, policy: Policy, profile: int, summary: int
) -> tuple[Markup, Markup]:
    """Render the meter, given two sections' tokens, and a note if the next prompt must be cut."""
    held, (max_tokens, max_messages) = past.state.window.held, limits_of(policy)
    parts = [(message.kind, message.tokens) for message in held]
    # An emulation's limit is one on its messages alone.
    tools = _tool_tokens(chat, past) if isinstance(policy, Evicting) or not max_tokens else 0
    tokens = past.window_tokens + profile + summary + tools
    if summary and isinstance(policy.section("summary"), SummaryMessageSection):
        parts.insert(int(past.state.window.notes.get(SUMMARY_POSITION, 0)), ("summary", summary))
        summary = 0
    extras = [("profile", profile), ("summary", summary), ("tools", tools)]
    gaps, shortened = count_gaps(held), sum(map(has_lost_text, held))
    shape = [counted(gaps, "gap")] if gaps else []
    shape += [f"{shortened:,} shortened"] if shortened else []
    shape = [each.replace(" ", "\N{NO-BREAK SPACE}") for each in shape]
    bar = meter(parts, tokens, max_tokens, max_messages, extras, shape)
    if max_tokens and tokens > max_tokens and (policy.sections or tools):
        return bar, note("That is what it holds. The next prompt is cut to fit the limit.")
    return bar, NO_HTML


def _tool_tokens(chat: Conversation, past: Snapshot) -> int:
    """Count the tool definitions that go with a lane's next message."""
    ref, counter = past.state.tools, past.state.counter
    if not ref or counter == FUNCTION:
        return 0

    def count() -> int:
        text = snapshot(chat).texts.get(ref)
        return make_counter(counter).message({"role": "system", "content": text}) if text else 0

    return _tool_sizes.get_or_make((ref, counter), count)


def _summary_message_tokens(past: Snapshot, policy: Policy) -> int:
    """Count a summary that is sent as a message of its own; 0 if there is no such message."""
    state, latest = past.state, past.state.summary.latest
    is_message = isinstance(policy.section("summary"), SummaryMessageSection)
    if not is_message or HAS_EVICTED not in state.window.notes or state.counter == FUNCTION:
        return 0
    marked = block("summary", summary_body(latest.written, latest.lines))
    return make_counter(state.counter).message(summary_message(marked))


def _unanswered_call(past: Snapshot) -> Markup:
    if past.messages and calls_of(data_of(past.messages[-1])):
        return note("The model asks for a tool. Chat runs none, so this call gets no result here.")
    return NO_HTML


def _profile_offer(owner: str | None, policy: Policy, lane: int) -> Markup:
    """Offer to send the owner's profile, if the policy does not."""
    if owner is None or policy.section("profile"):
        return NO_HTML
    remark = f"What is said here goes into the profile of {owner}, which this policy does not send."
    hint = f"Change the policy to {in_words(with_profile(policy))}"
    link = html_button("Change to a policy that does", hint, Click(lane, "profile", 0))
    return note(remark, " ", link)


def _section_bubble(
    kind: str, text: str, tokens: int, most: int, reply: str, tag: str = ""
) -> Markup:
    """Render a summary or a profile, folded to the `most` lines that matter most.

    Those are the lines that `reply` quotes, and then the newest, since a correction comes after
    what it corrects.
    """
    lines = text.splitlines()
    ranked = sorted(range(len(lines)), key=lambda at: _is_quoted(lines[at], reply))
    preview = [lines[at] for at in sorted(ranked[-most:])]
    body = render("chat.section_lines", lines, preview) if lines else NO_HTML
    return html_bubble(kind, body, counted(tokens, "token"), [tag])


def _is_quoted(line: str, reply: str) -> bool:
    """Tell whether the reply has any sentence of a line, which opens with a speaker or a dash."""
    said = line[2:] if line.startswith("- ") else line.partition(": ")[2]
    return any(each in reply for each in sentences(said))


def _recalled(chat: Conversation, step: StepTaken) -> Markup:
    best = sorted(sorted(step.recalled, key=lambda hit: -hit.score)[:_MOST_RECALLED])
    messages = [m for hit in best for m in chat.history(hit.seq, hit.seq + 1)]
    if not messages:
        return NO_HTML
    body = "\n".join(f"Turn {m.turn}: {excerpt(readable(m), 100)}" for m in messages)
    tokens = sum(a.tokens for a in step.attachments if a.kind == "recalled")
    which = f"best {len(messages)} of " if len(messages) < len(step.recalled) else ""
    figures = f"{which}{counted(len(step.recalled), 'message')} · {counted(tokens, 'token')}"
    return html_bubble("recalled", escape_html(body), figures)


def _remarks(past: Snapshot, policy: Policy, settings: Settings) -> Markup:
    remarks = []
    if policy.section("profile") and past.owner is None:
        remarks.append("This conversation has no owner, so no profile. Name one in its settings.")
    if policy.needs_model and not settings.use_endpoint:
        remarks.append("The quoting reader cannot summarise; the extractive summariser stands in.")
    summary = past.state.summary
    is_empty = not (summary.latest.lines or summary.latest.written or summary.waiting)
    has_lost = any(e.reason in LIMITS and e.seq >= past.state.cleared_at for e in past.evictions)
    if policy.section("summary") and is_empty and has_lost:
        remarks.append("The summary is empty: it kept nothing of what has left.")
    if policy.needs_embedder:
        caveat = "" if settings.use_endpoint else "; the quoting reader still matches only words"
        remarks.append(f"Recall uses {settings.embedder.name}{caveat}.")
    html = note(" ".join(remarks)) if remarks else NO_HTML
    if summary.waiting and settings.use_endpoint:
        attempts = [each for each in past.summaries if each.summariser == "model"]
        if attempts and attempts[-1].failure:
            advice = "Nothing is lost, and the next turn tries again."
            html += warning_box("The model gave no summary.", f"{attempts[-1].failure} {advice}")
    return html
