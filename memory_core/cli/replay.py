"""`memory-lab replay`: print each step of a transcript, as a table or as JSON Lines."""

import json
from collections import Counter
from typing import Annotated

from memory_core.analysis import replay as replaying
from memory_core.analysis.compare.rows import part_of
from memory_core.analysis.misses import StepNeeds, needs_by_step
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.cli.reading_flags import Columns, Dates, Speakers, read_options
from memory_core.cli.shared import (
    AsJson,
    CounterName,
    File,
    Plugins,
    option,
    print_table,
    printable,
    warn,
)
from memory_core.counting import DEFAULT_COUNTER
from memory_core.messages import counted, excerpt
from memory_core.policies.reasons import defects_sentence
from memory_core.policies.spec import DEFAULT_POLICY, parse_spec
from memory_core.spans import Spans, each_seq, to_spans
from memory_core.transcripts import open_file

_ONLY_IF_USED = ("Shortened", "Summary", "Recalled", "Missed")


def replay(
    file: File,
    policy: Annotated[
        str | None,
        option("--policy", "SPEC", f"By default, a log's own steps, and else {DEFAULT_POLICY}."),
    ] = None,
    counter: CounterName = DEFAULT_COUNTER,
    dates: Dates = None,
    speakers: Speakers = None,
    columns: Columns = None,
    as_json: AsJson = False,
    plugins: Plugins = None,
) -> None:
    """Show each step of a file's conversations under a policy. Stores nothing."""
    if policy is not None and parse_spec(policy).needs_model:
        warn("A replay calls no chat model, so the extractive summariser stands in.")
    reading = open_file(file, read_options(dates, speakers, columns))
    # All is read first, so that a bad file prints nothing.
    for number, transcript in enumerate(list(reading), 1):
        timeline = Timeline(replaying.replay(transcript, policy, counter))
        needs = needs_by_step(timeline)
        if as_json:
            defects = {"defects": timeline.past.defects}
            for moment, step_needs in zip(timeline.moments, needs, strict=True):
                print(json.dumps(_line(number, moment, step_needs) | defects))
        else:
            is_recorded = policy is None and (transcript.calls or transcript.log)
            how = "as recorded" if is_recorded else f"simulated under {policy or DEFAULT_POLICY}"
            print(f"Conversation {number} ({printable(transcript.title)}), {how}")
            _print_table(timeline, needs)
    warn(*reading.notes.sentences())


def _line(conversation: int, moment: Moment, needs: StepNeeds) -> dict[str, object]:
    return {
        "conversation": conversation,
        "turn": moment.step.turn,
        "step": moment.step.label,
        "observed": moment.step.observed,
        "tokens": moment.step.prompt.tokens,
        "window": list(each_seq(moment.spans)),
        "evicted": [eviction.seq for eviction in moment.evicted],
        "shortened": _shortened(moment),
        "summary_tokens": moment.tokens_by_kind.get("summary", 0),
        "recalled": [hit.seq for hit in moment.step.prompt.recalled],
        "problems": [problem.code for problem in moment.problems],
        "needed": [need.value for need in needs.needed],
        "missed": [need.value for need in needs.missed],
        "has_task": needs.has_task,
    }


def _print_table(timeline: Timeline, needs: list[StepNeeds]) -> None:
    if not timeline.moments:
        print("It has no assistant message, and so no step.\n")
        return
    rows = [
        (
            "Step",
            "Tokens",
            "Window",
            "Evicted",
            "Shortened",
            "Summary",
            "Recalled",
            "Missed",
            "Problems",
        )
    ]
    for moment, step_needs in zip(timeline.moments, needs, strict=True):
        evicted = _ranges(to_spans(eviction.seq for eviction in moment.evicted))
        reasons = ", ".join(dict.fromkeys(eviction.reason for eviction in moment.evicted))
        summary = moment.tokens_by_kind.get("summary")
        rows.append(
            (
                moment.step.label,
                f"{moment.step.prompt.tokens:,}",
                _ranges(moment.spans),
                f"{evicted} ({reasons})" if evicted else "",
                counted(len(cut), "message") if (cut := _shortened(moment)) else "",
                counted(summary, "token") if summary else "",
                _ranges(to_spans(hit.seq for hit in moment.step.prompt.recalled)),
                _missed(step_needs),
                ", ".join(problem.code for problem in moment.problems),
            )
        )
    columns = [c for c in zip(*rows, strict=True) if any(c[1:]) or c[0] not in _ONLY_IF_USED]
    print_table(list(zip(*columns, strict=True)), "<><<<<<<<")
    problems = Counter(problem.code for moment in timeline.moments for problem in moment.problems)
    counts = ", ".join(f"{code} {count:,}" for code, count in problems.items())
    observed = sum(moment.step.observed for moment in timeline.moments)
    which = f" ({observed:,} observed)" if observed else ""
    print(f"Steps: {len(timeline.moments):,}{which}. Problems: {counts or 'none'}.")
    print(_misses_sentence(needs))
    print(f"{defects_sentence(timeline.past.defects)}\n" if timeline.past.defects else "")


def _shortened(moment: Moment) -> list[int]:
    """List the seqs of the messages that the prompt has only a part of, or a placeholder for."""
    return sorted(edit.seq for edit in moment.step.record.edits if edit.kind != "no_reasoning")


def _missed(needs: StepNeeds) -> str:
    """Name what a prompt lacked: the task, the first missed fact, and how many more there are."""
    lacked = ["the task"] if needs.has_task is False else []
    if needs.missed:
        more = f" +{len(needs.missed) - 1}" if needs.missed[1:] else ""
        lacked.append(printable(excerpt(needs.missed[0].value, 30)) + more)
    return ", ".join(lacked)


def _misses_sentence(needs: list[StepNeeds]) -> str:
    needed, missed = [len(step.needed) for step in needs], [len(step.missed) for step in needs]
    sentence = "No needed facts."
    if any(needed):
        kept = part_of(sum(needed) - sum(missed), sum(needed))
        with_miss = part_of(sum(map(bool, missed)), sum(map(bool, needed)))
        sentence = f"Facts kept: {kept}. Steps with a miss: {with_miss}."
    if tasks := [step.has_task for step in needs if step.has_task is not None]:
        sentence += f" Steps without the task: {part_of(tasks.count(False), len(tasks))}."
    return sentence


def _ranges(spans: Spans) -> str:
    written = [f"{start}-{stop - 1}" if stop - start > 1 else str(start) for start, stop in spans]
    return " ".join(written if len(written) <= 6 else [*written[:3], "...", *written[-2:]])
