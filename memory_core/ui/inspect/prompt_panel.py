"""Renders one step's prompt, with what has left and what is new since the step before."""

from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import takewhile

from markupsafe import Markup

from memory_core.analysis.provider_edits import cache_markers, provider_edits
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.blocks import unmarked
from memory_core.engine import step_in_words
from memory_core.messages import Message, counted, data_of, excerpt, readable, readable_data
from memory_core.policies.spec import in_words
from memory_core.reasoning import thoughts_of
from memory_core.records import UNSAVED
from memory_core.spans import covers
from memory_core.ui.common.bubbles import (
    FOLD_AT,
    cut_off,
    message_bubble,
    meter,
    problem_box,
    text_bubble,
    truncation_box,
)
from memory_core.ui.common.html import (
    NO_HTML,
    column,
    divider,
    join_html,
    note,
    render,
    warning_box,
)
from memory_core.ui.inspect.sections import hit_bubble

PAGE = 60
_QUOTED = 160
_LEADING = UNSAVED - 1
_SECTIONS = ("profile", "summary", "recalled")
_ATTACHED = (*_SECTIONS, "tools", "context")
_CACHE = {"cached_tokens": "cached", "written_tokens": "written to the cache"}
_ALTERED = {"rewritten": "✎ rewritten", "summary": "with a summary", "context": "with context"}


def heading_html(timeline: Timeline, moment: Moment) -> Markup:
    step = moment.step
    # What a logged application added to a message is among the extras.
    added = {each.seq for each in step.stored.altered if each.kind != "rewritten"}
    parts = [
        (m.kind, min(m.tokens, m.whole.tokens) if m.whole and m.seq in added else m.tokens)
        for m in timeline.sent(moment)
    ]
    parts += [("context", 0)] * (moment.size - len(parts))
    miss = timeline.cache_misses.get(step.seq)
    extras = [(kind, moment.tokens_by_kind.get(kind, 0)) for kind in _ATTACHED]
    return (
        render("inspect.heading", step_in_words(step), step.observed)
        + note(f"{in_words(step.policy)}{_caveat(timeline, moment)}{_usage(moment)}")
        + (note(f"▽ {miss.explanation}.") if miss else NO_HTML)
        + meter(parts, step.prompt.tokens, moment.max_tokens, moment.max_messages, extras)
    )


def page_count(moment: Moment) -> int:
    return -(-(moment.size + len(moment.evicted)) // PAGE) or 1


def prompt_html(
    timeline: Timeline,
    moment: Moment,
    found: Collection[int],
    page: int | None = None,
    action: Callable[[Message], Markup] = lambda _: NO_HTML,
) -> Markup:
    """Render one page of a prompt's messages, from 1, or by default all of them.

    `action` gives a message's button.
    """
    messages, step = timeline.past.messages, moment.step
    before = timeline.moments[moment.index - 1] if moment.index else None
    sent_before = before.spans if before else ()
    reasons = {eviction.seq: eviction.explanation for eviction in moment.evicted}
    # Its reason names the turn before, in whose prompts it still was.
    by_reply = {e.seq for e in moment.evicted if before and e.after_seq == before.step.seq}
    shortenings = (each for each in timeline.past.shortenings if each.after_seq < step.seq)
    shortened = {each.seq: each.explanation for each in shortenings}
    faulty = {problem.seq for problem in moment.problems}
    sent, altered = timeline.sent(moment), {each.seq: each.kind for each in step.stored.altered}
    edited = timeline.edited_seqs(moment)
    opening = next((at for at, each in enumerate(sent) if each.kind != "system"), len(sent))
    rows = [*sent[:opening], *(messages[seq] for seq in reasons), *sent[opening:]]

    def html_of(message: Message) -> Markup:
        seq, classes = message.seq, "ml-found" if message.seq in found else ""
        if seq in reasons:
            return message_bubble(
                message,
                tags=["− left after the last reply" if seq in by_reply else "− left"],
                why=reasons[seq],
                classes=f"ml-out {classes}",
                action=action(message),
                seq=True,
                fold_at=FOLD_AT if seq in found else FOLD_AT // 3,
            )
        tags = ["⚠ problem"] if seq in faulty else []
        if before and not covers(sent_before, seq):
            tags.append("+ new" if seq >= before.step.seq else "↩ back")
        if seq in altered and message.whole:
            if seq not in edited:
                why = _besides_text(message, message.whole)
                return message_bubble(message, tags=tags, why=why, classes=classes, seq=True)
            was = _original_text(message, message.whole)
            edit = _ALTERED[altered[seq]]
            return message_bubble(message, tags=tags, why=was, classes=classes, seq=True, edit=edit)
        why = shortened.get(seq, "") if message.whole else ""
        return message_bubble(
            message, tags=tags, why=why, classes=classes, seq=True, action=action(message)
        )

    parts = [problem_box(problem) for problem in moment.problems]
    parts.append(truncation_box(timeline.truncated.get(moment.index, "")))
    if edits := provider_edits(step.report):
        shown = "Below is what the application sent, of which the model read less."
        parts.append(warning_box("The provider edited this prompt.", f"{edits} {shown}"))
    if step.damaged:
        parts.append(text_bubble("damaged", "Part of this step could not be read from the store."))
    sections, inserted = (
        _section_bubbles(timeline, moment, found),
        _inserted_bubbles(timeline, moment, sent),
    )
    # Above the messages that have just left, of which a batch would fill the panel.
    if opening < len(rows):
        first = rows[opening].seq
        sections[first] = sections.pop(_LEADING, NO_HTML) + sections[first]
    if page in (None, 1):
        parts.append(sections[None])
    for message in rows if page is None else rows[(page - 1) * PAGE :][:PAGE]:
        pair = [sections[message.seq], html_of(message)]
        parts.append(inserted[message.seq])
        parts += reversed(pair) if message.kind == "system" else pair
    if page in (None, page_count(moment)):
        parts += (sections[_LEADING], sections[UNSAVED], inserted[UNSAVED])
        for kind, text, tokens in timeline.attached(moment):
            if kind in _SECTIONS:
                continue
            about = "≈" if kind == "tools" else ""
            tags = ["sent, but not in the history"] if kind == "message" else []
            shown = "user" if kind == "message" else kind
            parts.append(
                text_bubble(shown, text.strip(), about + counted(tokens, "token"), tags=tags)
            )
        if not sent and not step.damaged:
            parts.append(note("The prompt holds no messages."))
        parts += _reply(timeline, moment)
    return column(parts)


def answer_html(answer: str) -> Markup:
    return render("inspect.answer", answer)


def _besides_text(sent: Message, whole: Message) -> str:
    """Say how a message differs from the history's, given that its text does not."""
    if thoughts_of(data_of(whole)) and not thoughts_of(data_of(sent)):
        return "Its reasoning was not sent. Its text is unchanged."
    return "Its text is unchanged, but its spacing or other fields differ from the history's."


def _original_text(sent: Message, whole: Message) -> str:
    """Quote the history's text, from near the first difference if the start would not show it."""
    text = readable(whole)
    pairs = zip(text, readable(sent), strict=False)
    same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    quoted = text if same < _QUOTED // 2 else "…" + text[same - _QUOTED // 4 :]
    return f"The history has: “{excerpt(quoted, _QUOTED)}”"


def _reply(timeline: Timeline, moment: Moment) -> list[Markup]:
    reply = timeline.past.messages[moment.step.seq]
    if moment.step.observed:
        return [divider("the reply that followed"), message_bubble(reply, seq=True)]
    why = "No model was sent this simulated prompt, so the reply may use what the prompt lacks."
    recorded = message_bubble(reply, tags=["recorded"], why=why, classes="ml-out", seq=True)
    return [divider("the recorded reply, not an answer to this prompt"), recorded]


def _section_bubbles(
    timeline: Timeline, moment: Moment, found: Collection[int]
) -> defaultdict[int | None, Markup]:
    """Render the profile, the summary and recalled messages, by the seq that they go with."""
    record, sections = moment.step.record, defaultdict[int | None, Markup](Markup)
    for attachment in sorted(record.attachments, key=lambda each: each.kind != "profile"):
        kind, template, tokens, seq = attachment
        if kind == "recalled":
            place = "system message, through the template" if template else "next message"
            html = note(f"Recalled into the {place}: {counted(tokens, 'token')}")
            html += join_html(hit_bubble(timeline, hit, found) for hit in record.recalled)
        elif kind in _SECTIONS:
            text = unmarked(timeline.past.sources.text_of(record, attachment))
            why = "Sent as a user message of its own." if seq is None else ""
            html = text_bubble(kind, text, counted(tokens, "token"), why=why, fold_at=FOLD_AT * 2)
            seq = _LEADING
        else:
            continue
        sections[seq] += html
    return sections


def _inserted_bubbles(
    timeline: Timeline, moment: Moment, sent: list[Message]
) -> defaultdict[int, Markup]:
    """Render the messages that a logged application put in, by the seq that they stand before."""
    inserted = defaultdict[int, Markup](Markup)
    for number, each in enumerate(each for each in moment.step.stored.altered if each.seq is None):
        data, at = timeline.past.sources.message(each.ref), each.position - number
        seq = sent[at].seq if at < len(sent) else UNSAVED
        inserted[seq] += text_bubble(
            "summary" if each.kind == "summary" else "context",
            readable_data(data),
            counted(each.tokens, "token"),
            why=f"Put in by the application, with the role {data['role']}.",
            fold_at=FOLD_AT * 2,
        )
    return inserted


def _caveat(timeline: Timeline, moment: Moment) -> str:
    """Say what the policy asks for that this step did not have, or return ""."""
    asks_for_model = "summariser=model" in moment.step.policy and "summary" in moment.tokens_by_kind
    if asks_for_model and all(each.summariser != "model" for each in timeline.past.summaries):
        return ". No model was at hand, so the extractive summariser stood in"
    if "profile=true" in moment.step.policy and timeline.past.owner is None:
        return ". There is no owner here, and so no profile"
    return ""


def _usage(moment: Moment) -> str:
    """Say what the provider reported of this step, or return ""."""
    report, words = moment.step.report, ""
    if "input_tokens" in report:
        shares = [f"{report[key]:,} {what}" for key, what in _CACHE.items() if report.get(key)]
        cached = f" ({', '.join(shares)})" if shares else ""
        words += (
            f". {report.get('model', 'The provider')} reported {report['input_tokens']:,} prompt "
            f"tokens{cached}; we counted {moment.step.prompt.tokens:,}"
        )
    if markers := cache_markers(report):
        words += f". Cache markers: {markers}"
    if "model" in report and "first_token_seconds" in report:
        words += f". First token after {report['first_token_seconds']:.2f} s"
    if ending := cut_off(report):
        words += f". The reply was {ending.lower().rstrip('.')}"
    return f"{words}." if words else ""
