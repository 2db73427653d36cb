"""What a lane shows beside its messages: the profile, the summary and what was last recalled."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from memory_core.blocks import unmarked
from memory_core.engine import Conversation, Snapshot, current_sections
from memory_core.errors import InvalidInput
from memory_core.hosting.settings import Settings
from memory_core.messages import counted, excerpt, readable
from memory_core.policies.base import Policy, limits_of
from memory_core.policies.extended import ExtendedWindow
from memory_core.policies.hybrid import Hybrid
from memory_core.policies.reasons import LIMITS
from memory_core.policies.recall import is_semantic
from memory_core.policies.spec import in_words, spec_of
from memory_core.policies.summary import Summarising, by_model
from memory_core.records import StepTaken
from memory_core.spans import covers
from memory_core.text.words import sentences
from memory_core.ui.bubbles import html_bubble, meter, note, warning_box
from memory_core.ui.clicks import Click, button
from memory_core.ui.literal import in_html

_MOST_RECALLED = 2
_MOST_LINES = 3
_ROOMY_LIMIT = 4000


class Beyond(NamedTuple):
    """All HTML, but for `tags`."""

    meter: str
    leading: str = ""
    """The profile and the summary, which stay in view above the messages."""
    recalled: str = ""
    remarks: str = ""
    tags: dict[int, str] | None = None
    """What became of evicted messages, by seq."""


def beyond(
    chat: Conversation, past: Snapshot, policy: Policy, settings: Settings, lane: int
) -> Beyond:
    state, limits = past.state, limits_of(policy)
    parts = [(message.kind, message.tokens) for message in state.window.held]
    offer = _profile_offer(past.owner, policy, lane)
    if not isinstance(policy, ExtendedWindow):
        return Beyond(meter(parts, past.window_tokens, *limits), remarks=offer)
    now = current_sections(chat)
    extras = [("profile", now.profile_tokens), ("summary", now.summary_tokens)]
    tokens = past.window_tokens + now.profile_tokens + now.summary_tokens

    tags = {line.seq: "in the summary" for line in state.summary.latest.lines}
    if state.summary.latest.written:
        gone = (e.seq for e in past.evictions if e.reason in LIMITS and e.seq >= state.cleared_at)
        tags |= {seq: "summarised" for seq in gone if not covers(state.summary.waiting, seq)}
    recalled, step = "", past.steps[-1].record if past.steps else None
    if step and step.seq == state.size - 1 >= state.cleared_at:
        tags |= {hit.seq: "↩ recalled" for hit in step.recalled}
        recalled = _recalled(chat, step)

    # Two cards at full height would leave a small screen no room for the messages.
    most, cards = _MOST_LINES - bool(now.profile and now.summary), ""
    last = past.messages[-1] if past.messages else None
    reply = last.text if last and last.kind == "assistant" else ""
    if now.profile:
        cards += _card("profile", unmarked(now.profile), now.profile_tokens, most, reply)
    if now.summary or now.is_summarising:
        busy = "the model is summarising…" * now.is_summarising
        cards += _card("summary", now.summary, now.summary_tokens, most, reply, busy)
    leading = cards and f'<div class="ml-list ml-leading">{cards}</div>'
    remarks = offer + _remarks(past, policy, settings)
    if policy.max_tokens and tokens > policy.max_tokens:
        remarks += note("That is what it holds. The next prompt is cut to fit the limit.")
    return Beyond(meter(parts, tokens, *limits, extras), leading, recalled, remarks, tags)


def with_profile(policy: Policy) -> str:
    """Return the spec of the policy with Profile on, or of one with its limits that has Profile."""
    if isinstance(policy, ExtendedWindow):
        with suppress(InvalidInput):  # Its shares may leave the profile no room.
            return spec_of(replace(policy, profile=True))
    max_tokens, max_messages = limits_of(policy)
    if not (max_tokens or max_messages):
        max_tokens = _ROOMY_LIMIT
    return spec_of(Hybrid(max_tokens=max_tokens, max_messages=max_messages, profile=True))


def _profile_offer(owner: str | None, policy: Policy, lane: int) -> str:
    """Offer to send the owner's profile, if the policy does not."""
    if owner is None or (isinstance(policy, ExtendedWindow) and policy.profile):
        return ""
    remark = f"What is said here goes into the profile of {owner}, which this policy does not send."
    hint = f"Change the policy to {in_words(with_profile(policy))}"
    link = button("Change to a policy that does", hint, Click(lane, "profile", 0))
    return f'<div class="ml-note">{in_html(remark)} {link}</div>'


def _card(kind: str, text: str, tokens: int, most: int, reply: str, tag: str = "") -> str:
    """Folded, it shows the lines that `reply` quotes, and then the newest.

    A correction comes after what it corrects.
    """
    texts = text.splitlines()
    lines = [f"<div>{in_html(line)}</div>" for line in texts]
    ranked = sorted(range(len(texts)), key=lambda at: _is_quoted(texts[at], reply))
    shown = "".join(lines[at] for at in sorted(ranked[-most:]))
    hidden = f" ({len(lines) - most:,} more)" * (len(lines) > most)
    newest = f"<summary><span>{shown}</span><u>Show all{hidden}</u></summary>"
    body = f'<details class="ml-card">{newest}{"".join(lines)}</details>' if lines else ""
    return html_bubble(kind, body, counted(tokens, "token"), [tag])


def _is_quoted(line: str, reply: str) -> bool:
    """A line opens with its speaker or a dash, and may hold several sentences."""
    said = line[2:] if line.startswith("- ") else line.partition(": ")[2]
    return any(each in reply for each in sentences(said))


def _recalled(chat: Conversation, step: StepTaken) -> str:
    best = sorted(sorted(step.recalled, key=lambda hit: -hit.score)[:_MOST_RECALLED])
    messages = [m for hit in best for m in chat.history(hit.seq, hit.seq + 1)]
    if not messages:
        return ""
    body = "\n".join(f"Turn {m.turn}: {in_html(excerpt(readable(m), 100))}" for m in messages)
    tokens = sum(a.tokens for a in step.attachments if a.kind == "recalled")
    which = f"best {len(messages)} of " * (len(messages) < len(step.recalled))
    figures = f"{which}{counted(len(step.recalled), 'message')} · {counted(tokens, 'token')}"
    return html_bubble("recalled", body, figures)


def _remarks(past: Snapshot, policy: ExtendedWindow, settings: Settings) -> str:
    remarks = []
    if policy.profile and past.owner is None:
        remarks.append("This conversation has no owner, so no profile. Name one in its settings.")
    if by_model(policy) and not settings.use_endpoint:
        remarks.append("The quoting reader cannot summarise; the extractive summariser stands in.")
    summary = past.state.summary
    is_empty = not (summary.latest.lines or summary.latest.written or summary.waiting)
    has_lost = any(e.reason in LIMITS and e.seq >= past.state.cleared_at for e in past.evictions)
    if isinstance(policy, Summarising) and is_empty and has_lost:
        remarks.append("The summary is empty: it kept nothing of what has left.")
    if is_semantic(policy):
        caveat = "; the quoting reader still matches only words" * (not settings.use_endpoint)
        remarks.append(f"Recall uses {settings.embedder.name}{caveat}.")
    html = note(" ".join(remarks)) if remarks else ""
    if summary.waiting and settings.use_endpoint:
        attempts = [each for each in past.summaries if each.summariser == "model"]
        if attempts and attempts[-1].failure:
            advice = "Nothing is lost, and the next turn tries again."
            html += warning_box("The model gave no summary.", f"{attempts[-1].failure} {advice}")
    return html
