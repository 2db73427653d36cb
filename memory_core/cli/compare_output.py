"""What `compare` prints."""

import json
import shutil
import textwrap
from itertools import islice

from memory_core.analysis.compare.advice import WARNING, sliding_note
from memory_core.analysis.compare.comparison import Comparison
from memory_core.analysis.compare.misses import explained
from memory_core.analysis.compare.rows import Row, cached_share, dollars, facts_kept, faults
from memory_core.analysis.compare.search import Plan
from memory_core.analysis.compare.snippets import OPENAI
from memory_core.cli.shared import print_table, printable

_MISSES_SHOWN = 5


def print_json(comparison: Comparison) -> None:
    for row in comparison.rows:
        line = {
            "policy": row.policy,
            "input_tokens": row.input_tokens,
            "cached_tokens": row.costs[0].cached_tokens,
            "relative_cost": round(row.relative_cost, 6),
            "facts_needed": row.facts_needed,
            "facts_kept": row.facts_kept,
            "invalid_prompts": row.invalid_prompts,
            "too_large": row.too_large,
            "defects": row.defects,
            "problems": row.problems,
            "summariser_tokens": row.summariser_tokens,
            "dollars": round(row.costs[0].dollars, 8),
            "uncached_dollars": round(row.costs[0].uncached_dollars, 8),
            "share_without_miss": row.clean_share and round(row.clean_share, 6),
            "observed": row.is_observed,
            "advised": row is comparison.advice.advised,
        }
        print(json.dumps(line))


def print_for_people(comparison: Comparison, plan: Plan, available: int) -> None:
    """The advice comes last, where a terminal leaves it in view."""
    advice, rows = comparison.advice, comparison.rows
    first, other = (tariff.name for tariff in comparison.terms.tariffs)
    header = ("Policy", "Facts kept", "Input", "Cached", "Relative", first, "Uncached", other)
    cells = (_cells(row, row is advice.advised) for row in rows)
    print_table([(*header, "Problems"), *cells], "<>>>>>>><")
    which = "All but as-observed" if rows[-1].is_observed else "All"
    unit = f"Relative cost is under {first}'s caching, with keep-all as 1."
    _say(f"{which} are simulated. {unit}{' * is the advice.' * bool(advice.advised)}")
    for row in filter(None, (advice.row, advice.limited)) if plan.search else rows:
        _print_misses(comparison, row)
    for sentence in (sliding_note(rows, comparison.terms), *comparison.assumptions):
        _say(sentence)
    if comparison.study.lacks_tools:
        _say("Give the tool definitions with --tools.")
    if comparison.terms.context_limit is None:
        _say("No prompt was checked against the model's limit; give it with --context-limit.")
    scope = "" if plan.search else " Only these were tried; --keep 0.95 searches for a budget."
    _say(f"{advice.headline} {advice.detail}{scope}")
    _say(advice.otherwise)
    _say(f"{comparison.sample_sentence(available)} {WARNING}")
    if advice.advised:
        spec = advice.advised.spec
        print(f"\n{textwrap.indent(OPENAI.lines(spec, comparison.counter), '    ')}")
        _say(OPENAI.caveat(spec))
        _say("A report (--html) also has the lines for a LangChain agent and Memory Lab's store.")


def _cells(row: Row, is_advised: bool) -> tuple[str, ...]:
    return (
        printable(row.policy) + " *" * is_advised,
        facts_kept(row),
        f"{row.input_tokens:,}",
        cached_share(row),
        f"{row.relative_cost:.2f}",
        dollars(row.costs[0].dollars),
        dollars(row.costs[0].uncached_dollars),
        dollars(row.costs[1].dollars),
        faults(row),
    )


def _print_misses(comparison: Comparison, row: Row) -> None:
    if not row.missed:
        return
    study = comparison.study
    some = f", the first {_MISSES_SHOWN} of {len(row.missed):,}" * (len(row.missed) > _MISSES_SHOWN)
    print(f"\nMisses under {printable(row.policy)}{some}:")
    for miss in islice(explained(study, row.spec, row.missed), _MISSES_SHOWN):
        print(f"  Conversation {study.subjects[miss.subject].name}: {printable(miss.sentence)}")


def _say(text: str) -> None:
    if text:
        print(f"\n{textwrap.fill(text, min(shutil.get_terminal_size((100, 24)).columns, 100))}")
