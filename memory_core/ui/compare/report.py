"""Renders a comparison's advice and tables, for the page and as one file that opens offline."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from markupsafe import Markup

from memory_core.analysis.compare.advice import FORGOTTEN, WARNING, sliding_note
from memory_core.analysis.compare.bills import cost_sentences
from memory_core.analysis.compare.comparison import Comparison, Miss, explain_misses
from memory_core.analysis.compare.own_facts import OWN
from memory_core.analysis.compare.rows import BY_ACCIDENT, MEASURES, Row, dollars, percent
from memory_core.analysis.compare.snippets import FORMS
from memory_core.analysis.compare.tariffs import EDITABLE
from memory_core.messages import counted, excerpt
from memory_core.policies.spec import in_words
from memory_core.ui.common.html import NO_HTML, chart_html, div, note, offline_document, render
from memory_core.ui.compare.figures import family_styles, figures
from memory_core.ui.compare.runs import runs_html

_MOST_FACTS = 100
_MOST_MISSES = 200
NO_FACTS = "There are no needed facts here, so nothing shows what a policy would lose."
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


Link = Callable[[Row, int, str, str], str]
"""From a row, a conversation's index, a step's label and a value, to its URL in Inspect."""

Mark = Callable[[str], str]
"""From a value, to the HTML of the button that marks it as not a fact."""

Fact = tuple[int, str]
"""A conversation's index, and a value."""


def report_html(title: str, comparison: Comparison, available: int, notes: list[str]) -> str:
    """Render all of a comparison as one HTML file."""
    advice, columns = comparison.advice, best_of_each(comparison)
    facts = missed_facts(comparison, columns)
    grid = grid_html(comparison, columns, islice(facts.items(), _MOST_FACTS))
    sections = [(f"Missed facts by policy{_first(_MOST_FACTS, len(facts))}", grid)]
    if (row := advice.limited or advice.row) and row.missed:
        misses = explain_misses(comparison.study, row.spec, row.missed[:_MOST_MISSES])
        heading = f"Misses: {in_words(row.spec)}{_first(_MOST_MISSES, len(row.missed))}"
        sections.append((heading, misses_html(comparison, row, misses)))
    if advice.advised:
        spec = advice.advised.spec
        for form in FORMS:
            lines, about = form.lines(spec, comparison.counter), f"{form.about} {form.caveat(spec)}"
            sections.append((f"Use it: {form.title}", render("compare.snippet", about, lines)))
    sections.append(("Every run", runs_html(comparison)))
    sections.append(("What this measures", method_html(comparison)))
    charts = (chart_html(figure, 380, n == 0) for n, figure in enumerate(figures(comparison)))
    return offline_document(
        f"policies compared on {title}",
        answer_html(comparison, available),
        *map(note, notes),
        div("ml-pair", *charts),
        legend_html(comparison),
        sliding_warning_html(comparison),
        *(render("compare.section", *section) for section in sections),
    )


def best_of_each(comparison: Comparison) -> list[Row]:
    """Pick each policy's cheapest run that meets the goal, or else the one that keeps most."""
    best: dict[str, Row] = {}

    def rank(row: Row) -> tuple[bool, bool, int, int, float]:
        is_enough = row.is_valid and row.keeps(comparison.terms.keep)
        return (
            not is_enough,
            not row.is_valid,
            row.steps_without_task,
            0 if is_enough else len(row.missed),
            row.relative_cost,
        )

    for row in comparison.rows:
        best[row.family] = min(best.get(row.family, row), row, key=rank)
    return list(best.values())


def missed_facts(comparison: Comparison, columns: Sequence[Row]) -> dict[Fact, list[int]]:
    """Return the uses of each fact that any column misses: the user's first, then the worst."""
    uses, facts = comparison.study.uses, dict[Fact, list[int]]()
    for index in comparison.counted:
        facts.setdefault((uses[index].conversation, uses[index].need.value), []).append(index)
    missed = {
        fact: sum(row.misses(index) for row in columns for index in own)
        for fact, own in facts.items()
    }
    order = sorted(facts, key=lambda fact: (uses[facts[fact][0]].need.kind != OWN, -missed[fact]))
    return {f: facts[f] for f in order if missed[f] or uses[facts[f][0]].need.kind == OWN}


def grid_html(
    comparison: Comparison,
    columns: Sequence[Row],
    facts: Iterable[tuple[Fact, list[int]]],
    link: Link | None = None,
    mark: Mark | None = None,
) -> Markup:
    """Render the table of facts by policies, in which a miss links to its step."""
    if not comparison.counted:
        return note(NO_FACTS)
    study, rows = comparison.study, []
    for (number, value), own in facts:
        conversation, cells = study.conversations[number], []
        labels = {step.seq: step.label for step in conversation.keep_all.steps}
        for row in columns:
            steps = [labels[study.uses[index].need.step] for index in own if row.misses(index)]
            cells.append((steps, link(row, number, steps[0], value) if link and steps else None))
        kind = study.uses[own[0]].need.kind
        about = f"{kind}, needed {counted(len(own), 'time')}"
        if len(study.conversations) > 1:
            about += f", in {excerpt(conversation.title, 40)}"
        rows.append((excerpt(value, 60), about, cells, mark and kind != OWN and mark(value)))
    if not rows:
        return note("None of these policies misses a needed fact.")
    heads = [(in_words(row.spec), percent(row.kept_share)) for row in columns]
    return render("compare.facts", heads, rows)


def misses_html(
    comparison: Comparison,
    row: Row,
    misses: Iterable[Miss],
    link: Link | None = None,
    mark: Mark | None = None,
) -> Markup:
    conversations, items = comparison.study.conversations, []
    added = {fact.text for fact in comparison.study.own}
    for miss in misses:
        title = excerpt(conversations[miss.conversation].title, 60) if conversations[1:] else ""
        url = link and link(row, miss.conversation, miss.step, miss.value)
        button = mark and miss.value not in added and mark(miss.value)
        items.append((miss.sentence, url, title, button))
    return render("compare.misses", items) if items else note("It misses nothing.")


def answer_html(
    comparison: Comparison, available: int, link: Callable[[Row], str] | None = None
) -> Markup:
    """Render the advice, the few runs that matter beside it, and what it rests on below."""
    advice, styles = comparison.advice, family_styles(comparison.rows)
    about_cost, *_ = cost_sentences(comparison.study.conversations, comparison.terms)
    warnings = [*([FORGOTTEN] if comparison.rows[-1].is_observed else []), *comparison.left_out]
    runs = [
        {
            "colour": styles[row.family][0],
            "glyph": _GLYPHS[styles[row.family][1]],
            "name": in_words(row.spec),
            "url": link and link(row),
            "is_advised": row is advice.advised,
            "flaw": _flaw(row, comparison.terms.keep),
            "kept": percent(row.kept_share),
            "cost": dollars(row.cost.dollars),
            "relative": f"{row.relative_cost:.2f}",
        }
        for row in comparison.highlights
    ]
    return render(
        "compare.advice",
        tint=_TINTS.get(advice.verdict, "user"),
        headline=advice.headline,
        detail=advice.detail,
        spec=advice.advised and advice.advised.spec,
        otherwise=advice.otherwise,
        notes=[*advice.notes, *(f"⚠ {each}" for each in warnings)],
        runs=runs,
        remarks=[comparison.sample_sentence(available), about_cost, f"⚠ {WARNING}"],
    )


def legend_html(comparison: Comparison) -> Markup:
    """Render the legend that both charts share."""
    styles = family_styles(comparison.rows).items()
    entries = [(colour, _GLYPHS[symbol], in_words(family)) for family, (colour, symbol) in styles]
    flaws = {
        "not valid": not all(row.is_valid for row in comparison.rows),
        "loses the task": any(row.steps_without_task for row in comparison.rows),
    }
    return render("compare.legend", entries, ", or ".join(flaw for flaw in flaws if flaws[flaw]))


def sliding_warning_html(comparison: Comparison) -> Markup:
    sentence = sliding_note(comparison.rows, comparison.terms)
    return render("compare.sliding_warning", sentence) if sentence else NO_HTML


def method_html(comparison: Comparison) -> Markup:
    terms, rows = comparison.terms, comparison.rows
    limit = f"{terms.context_limit:,} tokens" if terms.context_limit else "not given"
    sentences = [*MEASURES, *comparison.assumptions, f"The model's context limit: {limit}."]
    but = ", but “As observed”, which was really sent" if rows[-1].is_observed else ""
    sentences.append(f"Every run is simulated{but}.")
    values = (f"{label}: {getattr(terms.tariff, key):g}" for key, label in EDITABLE.items())
    sentences.append(f"{terms.tariff.name}'s rules. {'. '.join(values)}.")
    sentences += (f"Added: {fact.sentence}." for fact in comparison.study.own)
    if terms.struck:
        sentences.append(f"Marked as not facts: {', '.join(sorted(terms.struck))}.")
    return render("compare.prose", sentences)


def _flaw(row: Row, keep: float) -> str:
    """Say in a few words why a run cannot be used, or return ""."""
    flaws = {
        "knows the future": row.is_reference,
        "not valid": not row.is_valid,
        "loses the task": row.steps_without_task,
        BY_ACCIDENT: row.rests_on_accident(keep),
    }
    return ", ".join(flaw for flaw, applies in flaws.items() if applies)


def _first(most: int, count: int) -> str:
    return f" (the first {most} of {count:,})" if count > most else ""
