"""The figures of a played lane, which a lesson's texts show and its claims compare."""

from collections.abc import Sequence

from memory_core.analysis.timeline import Timeline
from memory_core.blocks import unmarked
from memory_core.messages import holds, readable, readable_data
from memory_core.scenarios.lessons.claims import Figure
from memory_core.scenarios.lessons.costs import Bill
from memory_core.scenarios.lessons.scene import Fate, fate


def figures_of(timeline: Timeline, watch: Sequence[str], bill: Bill) -> dict[str, Figure]:
    """At its last model call. The keys are `TEXTS` and `NUMBERS`."""
    moment = timeline.moments[-1]
    step, before = moment.step, timeline.past.messages[: moment.step.seq]
    watched = next((m for m in before if watch and holds(readable(m), watch[0])), None)
    summaries = (text for kind, text, _ in timeline.attached(moment) if kind == "summary")
    left = fate(timeline, moment, watched.seq) if watched else Fate("sent")
    return {
        "reply": readable(timeline.past.messages[step.seq]),
        "prompt": "\n".join(map(readable_data, step.prompt.messages)),
        "summary": "".join(map(unmarked, summaries)),
        "history": "\n".join(map(readable, before)),
        "faults": " ".join(problem.code for problem in moment.problems) or "none",
        "tokens": step.prompt.tokens,
        "messages": moment.size,
        "limit": moment.max_messages or moment.max_tokens,
        "turns": step.turn,
        "history_messages": len(before),
        "history_tokens": sum(message.tokens for message in before),
        "left": len(before) - moment.size,
        "said_at": watched.turn if watched else None,
        "left_at": left.turn,
        "left_after": None if left.turn is None else left.turn - (not left.is_after),
        "summary_tokens": moment.tokens_by_kind.get("summary", 0),
        "recalled": len(step.prompt.recalled),
        "total_tokens": bill.tokens,
        "cached_percent": bill.cached_percent,
        "cost": bill.cost,
        "uncached_cost": bill.uncached_cost,
    }
