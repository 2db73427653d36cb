"""A comparison as one HTML file that opens offline."""

from itertools import islice

from memory_core.analysis.compare.comparison import Comparison
from memory_core.analysis.compare.misses import explained
from memory_core.analysis.compare.snippets import FORMS
from memory_core.policies.spec import in_words
from memory_core.ui.bubbles import note
from memory_core.ui.compare import tables
from memory_core.ui.compare.answer import answer_html, legend_html, method_html, surprise_html
from memory_core.ui.compare.figures import figures
from memory_core.ui.literal import in_html
from memory_core.ui.offline import chart_html, document

_MOST_FACTS = 100
_MOST_MISSES = 200


def report_html(title: str, comparison: Comparison, available: int, notes: list[str]) -> str:
    advice = comparison.advice
    charts = "".join(chart_html(f, 380, not n) for n, f in enumerate(figures(comparison)))
    parts = [answer_html(comparison, available), *map(note, notes)]
    parts += (f'<div class="ml-pair">{charts}</div>', legend_html(comparison))
    parts.append(surprise_html(comparison))

    columns = tables.best_of_each(comparison)
    facts = tables.missed_facts(comparison, columns)
    parts.append(f"<h2>Missed facts by policy{_first(_MOST_FACTS, len(facts))}</h2>")
    parts.append(tables.grid_html(comparison, columns, islice(facts.items(), _MOST_FACTS), None))
    if (row := advice.limited or advice.row) and row.missed:
        misses = explained(comparison.study, row.spec, row.missed[:_MOST_MISSES])
        which = in_html(in_words(row.spec)) + _first(_MOST_MISSES, len(row.missed))
        parts += (f"<h2>Misses: {which}</h2>", tables.misses_html(comparison, row, misses, None))
    if advice.advised:
        spec = advice.advised.spec
        for form in FORMS:
            lines, about = form.lines(spec, comparison.counter), f"{form.about} {form.caveat(spec)}"
            parts.append(f"<h2>Use it: {form.title}</h2>{note(about)}<pre>{in_html(lines)}</pre>")
    parts += ("<h2>Every run</h2>", tables.runs_html(comparison))
    parts += ("<h2>What this measures</h2>", method_html(comparison))
    return document(f"policies compared on {title}", "".join(parts))


def _first(most: int, count: int) -> str:
    return f" (the first {most} of {count:,})" if count > most else ""
