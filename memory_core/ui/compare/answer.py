"""The advice and what stands beside it, as HTML."""

from memory_core.analysis.compare.advice import FORGOTTEN, WARNING, sliding_note
from memory_core.analysis.compare.comparison import Comparison
from memory_core.analysis.compare.rows import MEASURES
from memory_core.analysis.compare.tariffs import EDITABLE
from memory_core.policies.spec import in_words
from memory_core.ui.bubbles import note
from memory_core.ui.compare.figures import looks
from memory_core.ui.literal import in_html

_TINTS = {"policy": "assistant", "keep_all": "assistant", "none": "tool"}
_GLYPHS = {
    "star": "★",
    "hexagram": "✶",
    "circle": "●",
    "square": "■",
    "diamond": "◆",
    "triangle-up": "▲",
    "triangle-down": "▼",
    "cross": "✚",
    "x": "✖",
}


def answer_html(comparison: Comparison, available: int) -> str:
    advice = comparison.advice
    spec = f" <code>{in_html(advice.advised.spec)}</code>" if advice.advised else ""
    forgotten = note(f"⚠ {FORGOTTEN}") if comparison.rows[-1].is_observed else ""
    return (
        f'<div class="ml-advice"><div class="ml-answer ml-{_TINTS.get(advice.verdict, "user")}" '
        f'role="status"><div class="ml-headline">{in_html(advice.headline)}</div>'
        f"{in_html(advice.detail)}{spec}<div>{in_html(advice.otherwise)}</div>{forgotten}</div>"
        f"<div>{note(comparison.sample_sentence(available))}{note(f'⚠ {WARNING}')}</div></div>"
    )


def legend_html(comparison: Comparison) -> str:
    """One for both charts."""
    entries = [
        f'<span><i style="color:{colour}">{_GLYPHS[symbol]}</i> {in_html(in_words(family))}</span>'
        for family, (colour, symbol) in looks(comparison.rows).items()
    ]
    if not all(row.is_valid for row in comparison.rows):
        entries.append("<span><i>○</i> hollow: not valid</span>")
    return f'<div class="ml-legend">{"".join(entries)}</div>'


def surprise_html(comparison: Comparison) -> str:
    sentence = sliding_note(comparison.rows, comparison.terms)
    heading = "<b>Sliding can cost more than keeping everything.</b>"
    return sentence and f'<div class="ml-answer ml-tool">{heading} {in_html(sentence)}</div>'


def method_html(comparison: Comparison) -> str:
    terms, rows = comparison.terms, comparison.rows
    limit = f"{terms.context_limit:,} tokens" if terms.context_limit else "not given"
    sentences = [*MEASURES, *comparison.assumptions, f"The model's context limit: {limit}."]
    but = ", but “As observed”, which was really sent" * rows[-1].is_observed
    sentences.append(f"Every run is simulated{but}.")
    for tariff in terms.tariffs:
        values = (f"{label}: {getattr(tariff, key):g}" for key, label in EDITABLE.items())
        sentences.append(f"{tariff.name}'s rules. {'. '.join(values)}.")
    sentences += (f"Added: {fact.sentence}." for fact in comparison.study.own)
    sentences += [f"Struck: {', '.join(sorted(terms.struck))}."] * bool(terms.struck)
    return f'<div class="ml-prose">{"".join(f"<p>{in_html(x)}</p>" for x in sentences)}</div>'
