"""Renders how a step's summary and its recalled messages came about."""

import re
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher

from markupsafe import Markup

from memory_core.analysis.find.sections import why_recalled
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.engine import Summary
from memory_core.messages import counted, excerpt, readable
from memory_core.policies.spec import policy_if_known
from memory_core.records import Recalled
from memory_core.ui.common.bubbles import FOLD_AT, html_bubble, message_bubble
from memory_core.ui.common.escaping import escape_html
from memory_core.ui.common.html import column, divider, join_html, note, render, warning_box

_MOST_SOURCES = 60
_WORD = re.compile(r"[A-Za-z0-9]+ ?|.", re.DOTALL)
# Comparing word by word takes time that grows with the square of the length.
_MOST_WORDS = 3000
_LEAST_LIKENESS = 0.5


def version_labels(summaries: Sequence[Summary]) -> list[str]:
    labels, number = [], 0
    for summary in summaries:
        number += not summary.failure
        name = "Failed attempt" if summary.failure else f"Version {number}"
        labels.append(f"{name} · turn {summary.turn} · {summary.summariser}")
    return labels


def version_at(summaries: Sequence[Summary], moment: Moment) -> int:
    """Return the index of the last summary before this step, or 0 if there was none yet."""
    return max(sum(summary.after_seq < moment.step.seq for summary in summaries) - 1, 0)


def summary_html(timeline: Timeline, summary: Summary, found: Collection[int]) -> Markup:
    parts = []
    if summary.failure:
        advice = "The summary stayed as it was, and a later turn tries whatever still waits."
        parts.append(warning_box("The model gave no summary.", f"{summary.failure} {advice}"))
    if summary.text or summary.before:
        body = difference_html(summary.before, summary.text)
        parts.append(html_bubble("summary", body, counted(summary.tokens, "token")))
    if summary.before and not summary.failure:
        parts.append(
            note(Markup("Against the version before: <ins>added</ins> <del>dropped</del>"))
        )
    if calls := summary.report.get("calls"):
        model, report = summary.report.get("model", "The model"), summary.report
        parts.append(
            note(
                f"{model} read {report['input_tokens']:,} tokens and wrote "
                f"{report['output_tokens']:,}, in {counted(calls, 'call')}."
            )
        )
    if summary.report.get("cut"):
        parts.append(
            note("It was too long and was cut, so quotes from its messages stay under it.")
        )
    sources = counted(len(summary.seqs), "message")
    made_from = f"made from {'the version before and ' if summary.before else ''}{sources}"
    parts.append(divider(f"it was to fold {sources}" if summary.failure else made_from))
    for seq in summary.seqs[:_MOST_SOURCES]:
        message, classes = timeline.past.messages[seq], "ml-found" if seq in found else ""
        parts.append(message_bubble(message, classes=classes, seq=True, fold_at=FOLD_AT // 2))
    if len(summary.seqs) > _MOST_SOURCES:
        parts.append(note(f"And more, up to message {summary.seqs[-1]:,}."))
    return column(parts)


def difference_html(before: str, after: str) -> Markup:
    """Render `after` with what it adds and drops marked, by lines and within similar lines."""
    if not before:
        return escape_html(after)
    old, new = (f"{text}\n".splitlines(keepends=True) for text in (before, after))
    parts = []
    for action, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        dropped, added = "".join(old[a:b]), "".join(new[c:d])
        parts.append(added if action == "equal" else _by_words(dropped, added))
    return join_html(parts)


def recall_html(timeline: Timeline, moment: Moment, found: Collection[int]) -> Markup:
    """Render a step's recalled messages, best first, and then the best that did not fit."""
    record = moment.step.record
    before = reversed(timeline.past.messages[: record.seq])
    asked = next((message for message in before if message.kind == "user"), None)
    parts = [note(f"Searched for: “{excerpt(readable(asked), 160)}”")] if asked else []
    best_first = sorted(record.recalled, key=lambda hit: -hit.score)
    policy = policy_if_known(moment.step.policy)
    semantic = policy is not None and policy.needs_embedder

    def explained(hit: Recalled, fitted: bool) -> Markup:
        why = why_recalled(timeline.past.messages, hit.seq, asked, semantic) if asked else ""
        return hit_bubble(timeline, hit, found, fitted, why)

    parts += (explained(hit, True) for hit in best_first)
    if not record.recalled:
        why = "No match fitted." if record.missed else "No evicted message bore on it."
        parts.append(note(f"Nothing was recalled. {why}"))
    if record.missed:
        parts.append(divider("the best that did not fit"))
        parts += (explained(hit, False) for hit in record.missed)
    return column(parts)


def hit_bubble(
    timeline: Timeline, hit: Recalled, found: Collection[int], fitted: bool = True, why: str = ""
) -> Markup:
    return message_bubble(
        timeline.past.messages[hit.seq],
        tags=[f"{'↩ recalled' if fitted else 'no room'} · score {hit.score:.2f}"],
        classes=("ml-brought" if fitted else "ml-out") + (" ml-found" if hit.seq in found else ""),
        why=why,
        seq=True,
        fold_at=FOLD_AT if fitted else FOLD_AT // 2,
    )


def _by_words(before: str, after: str) -> Markup:
    old, new = _WORD.findall(before), _WORD.findall(after)
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    if len(old) + len(new) > _MOST_WORDS or matcher.ratio() < _LEAST_LIKENESS:
        return _marked(before, after)
    return join_html(
        "".join(new[c:d]) if action == "equal" else _marked("".join(old[a:b]), "".join(new[c:d]))
        for action, a, b, c, d in matcher.get_opcodes()
    )


def _marked(dropped: str, added: str) -> Markup:
    return render("inspect.change", dropped, added)
