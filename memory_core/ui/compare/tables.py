"""Compare's tables as HTML: every run, facts by policies, and the misses of one."""

from collections.abc import Callable, Iterable, Sequence

from memory_core.analysis.compare.comparison import Comparison
from memory_core.analysis.compare.misses import Miss
from memory_core.analysis.compare.own_facts import OWN
from memory_core.analysis.compare.rows import (
    Row,
    cached_share,
    dollars,
    facts_kept,
    faults,
    percent,
)
from memory_core.messages import counted, excerpt
from memory_core.policies.spec import in_words
from memory_core.ui.bubbles import note
from memory_core.ui.literal import in_html

Link = Callable[[Row, int, str, str], str]
"""From a row, a conversation's index, a step's label and a value, to its URL in Inspect."""

Fact = tuple[int, str]
"""A conversation's index, and a value."""

NO_FACTS = note("There are no needed facts here, so nothing shows what a policy would lose.")


def runs_html(comparison: Comparison) -> str:
    tariffs, advised = comparison.terms.tariffs, comparison.advice.advised
    summarises = any(row.summariser_tokens for row in comparison.rows)
    heads = [
        "Facts kept",
        "Conversations with no miss",
        "Input tokens",
        *["Summariser's"] * summarises,
    ]
    heads += ["Relative cost"]
    top = "".join(f'<th rowspan="2">{head}</th>' for head in heads)
    top += "".join(f'<th colspan="3" class="ml-group">{t.name}\'s rules</th>' for t in tariffs)
    head = (
        f'<tr><th rowspan="2" class="ml-left">Policy</th>{top}'
        '<th rowspan="2" class="ml-left">Validity</th></tr>'
        f"<tr>{'<th>Cached</th><th>Cost</th><th>Uncached</th>' * len(tariffs)}</tr>"
    )
    body = []
    for row in comparison.rows:
        cells = [facts_kept(row), percent(row.clean_share)]
        cells += [f"{row.input_tokens:,}", *[f"{row.summariser_tokens:,}"] * summarises]
        cells += [f"{row.relative_cost:.2f}"]
        for number, cost in enumerate(row.costs):
            cells += (cached_share(row, number), *map(dollars, cost[1:]))
        badge = ' <span class="ml-badge">advised</span>' * (row is advised)
        body.append(
            f'<tr class="{"ml-advised" * (row is advised)}"><td class="ml-left">'
            f"{in_html(in_words(row.spec))}{badge}<br><code>{in_html(row.spec)}</code></td>"
            + "".join(f"<td>{in_html(cell)}</td>" for cell in cells)
            + f'<td class="ml-left {"ml-over" * (not row.is_valid)}">'
            f"{f'⚠ {in_html(faults(row))}' if faults(row) else 'valid'}</td></tr>"
        )
    return _table(head, body)


def best_of_each(comparison: Comparison) -> list[Row]:
    """For each policy, its cheapest run that does; failing that, the one that keeps most."""
    best: dict[str, Row] = {}

    def rank(row: Row) -> tuple[bool, bool, int, float]:
        does = row.is_valid and row.keeps(comparison.terms.keep)
        return not does, not row.is_valid, 0 if does else len(row.missed), row.relative_cost

    for row in comparison.rows:
        best[row.family] = min(best.get(row.family, row), row, key=rank)
    return list(best.values())


def missed_facts(comparison: Comparison, columns: Sequence[Row]) -> dict[Fact, list[int]]:
    """The uses of each fact that any column misses: the user's first, then the most missed."""
    uses, facts = comparison.study.uses, dict[Fact, list[int]]()
    for index in comparison.counted:
        facts.setdefault((uses[index].subject, uses[index].need.value), []).append(index)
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
    link: Link | None,
) -> str:
    if not comparison.counted:
        return NO_FACTS
    study, body = comparison.study, []
    for (number, value), own in facts:
        subject, cells = study.subjects[number], []
        labels = {step.seq: step.label for step in subject.bound.steps}
        for row in columns:
            steps = [labels[study.uses[index].need.step] for index in own if row.misses(index)]
            if not steps:
                cells.append('<td class="ml-kept">✓</td>')
                continue
            words = f"✕ step {steps[0]}" + f" +{len(steps) - 1}" * (len(steps) > 1)
            inside = _linked(words, link and link(row, number, steps[0], value))
            cells.append(
                f'<td class="ml-missed" title="Missed at {", ".join(steps[:20])}">{inside}</td>'
            )
        about = f"{study.uses[own[0]].need.kind}, needed {counted(len(own), 'time')}"
        about += f", in {excerpt(subject.title, 40)}" * (len(study.subjects) > 1)
        body.append(
            f'<tr><td class="ml-left"><b>{in_html(excerpt(value, 60))}</b> '
            f"<small>{in_html(about)}</small></td>{''.join(cells)}</tr>"
        )
    if not body:
        return note("None of these policies misses a needed fact.")
    heads = "".join(
        f"<th>{in_html(in_words(row.spec))}<br><small>keeps {in_html(percent(row.kept_share))}"
        "</small></th>"
        for row in columns
    )
    return _table(f'<tr><th class="ml-left">Fact</th>{heads}</tr>', body, "ml-grid")


def misses_html(comparison: Comparison, row: Row, misses: Iterable[Miss], link: Link | None) -> str:
    subjects, lines = comparison.study.subjects, []
    for miss in misses:
        where = f" <small>{in_html(excerpt(subjects[miss.subject].title, 60))}</small>"
        url = link and link(row, miss.subject, miss.step, miss.value)
        lines.append(f"<li>{_linked(miss.sentence, url)}{where * (len(subjects) > 1)}</li>")
    return f'<ul class="ml-misses">{"".join(lines)}</ul>' if lines else note("It misses nothing.")


def _linked(text: str, url: str | None) -> str:
    return f'<a href="{in_html(url)}" target="_blank">{in_html(text)}</a>' if url else in_html(text)


def _table(head: str, body: list[str], classes: str = "") -> str:
    return (
        f'<div class="ml-wide"><table class="ml-table {classes}"><thead>{head}</thead>'
        f"<tbody>{''.join(body)}</tbody></table></div>"
    )
