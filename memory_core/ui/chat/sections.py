"""Renders a lane's meter and sections: the profile, the summary and what was last recalled."""

from contextlib import suppress
from typing import NamedTuple

from markupsafe import Markup

from memory_core.blocks import unmarked
from memory_core.engine import Conversation, Snapshot, current_sections
from memory_core.errors import InvalidInput
from memory_core.hosting.settings import Settings
from memory_core.messages import counted, excerpt, readable
from memory_core.policies.base import Policy, limits_of
from memory_core.policies.long_term import Hybrid
from memory_core.policies.parameters import parameters_of, with_settings
from memory_core.policies.reasons import LIMITS
from memory_core.policies.spec import in_words, spec_of
from memory_core.records import StepTaken
from memory_core.spans import covers
from memory_core.text.words import sentences
from memory_core.ui.common.bubbles import html_bubble, meter
from memory_core.ui.common.escaping import escape_html
from memory_core.ui.common.html import NO_HTML, div, note, render, warning_box
from memory_core.ui.common.widgets import Click, html_button

_MOST_RECALLED = 2
_MOST_LINES = 3
_ROOMY_LIMIT = 4000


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
    state, limits = past.state, limits_of(policy)
    parts = [(message.kind, message.tokens) for message in state.window.held]
    offer = _profile_offer(past.owner, policy, lane)
    if not policy.sections:
        return LaneSections(meter(parts, past.window_tokens, *limits), remarks=offer)
    now = current_sections(chat)
    extras = [("profile", now.profile_tokens), ("summary", now.summary_tokens)]
    tokens = past.window_tokens + now.profile_tokens + now.summary_tokens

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
        bubbles += _section_bubble("summary", now.summary, now.summary_tokens, most, reply, busy)
    leading = bubbles and div("ml-list ml-leading", bubbles)
    remarks = offer + _remarks(past, policy, settings)
    if limits[0] and tokens > limits[0]:
        remarks += note("That is what it holds. The next prompt is cut to fit the limit.")
    return LaneSections(meter(parts, tokens, *limits, extras), leading, recalled, remarks, tags)


def with_profile(policy: Policy) -> str:
    """Return the spec of the policy with Profile on, or of one with its limits that has Profile."""
    if "profile" in parameters_of(policy):
        with suppress(InvalidInput):  # Its shares may leave the profile no room.
            return spec_of(with_settings(policy, profile=True))
    max_tokens, max_messages = limits_of(policy)
    if not (max_tokens or max_messages):
        max_tokens = _ROOMY_LIMIT
    return spec_of(Hybrid(max_tokens=max_tokens, max_messages=max_messages, profile=True))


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
