"""A conversation's steps as the rows of a table."""

from collections import Counter
from collections.abc import Iterator

from memory_core.analysis.timeline import MESSAGE_KINDS, Timeline
from memory_core.engine import Snapshot
from memory_core.transcripts.writers.spreadsheet import Cell

_KINDS = {
    **{kind: f"{kind}_tokens" for kind in MESSAGE_KINDS},
    "tools": "tool_definition_tokens",
    **{kind: f"{kind}_tokens" for kind in ("summary", "profile", "recalled", "context", "framing")},
}
_REPORTED = ("model", "input_tokens", "cached_tokens", "output_tokens", "first_token_seconds")

COLUMNS = (
    *("conversation", "title", "turn", "step_in_turn", "source", "policy", "time", "reply_seq"),
    *("prompt_messages", "prompt_tokens", *_KINDS.values(), "reply_tokens"),
    *("max_tokens", "max_messages", "evicted", "eviction_reasons", "problems"),
    *(f"reported_{key}" for key in _REPORTED),
    "defects",
)


def step_rows(id: str, title: str | None, past: Snapshot) -> Iterator[list[Cell]]:
    # Two numbers, since a spreadsheet would read the label 3.10 as 3.1.
    in_turn = Counter[int]()
    for moment in Timeline(past).moments:
        step, reply = moment.step, past.messages[moment.step.seq]
        in_turn[step.turn] += 1
        yield [
            *(id, title, step.turn, in_turn[step.turn]),
            "observed" if step.observed else "simulated",
            step.policy,
            None if reply.damaged else reply.created_at.isoformat(timespec="seconds"),
            *(step.seq, moment.size, step.prompt.tokens),
            *(moment.tokens_by_kind.get(kind, 0) for kind in _KINDS),
            *(reply.tokens, moment.max_tokens, moment.max_messages, len(moment.evicted)),
            " ".join(dict.fromkeys(eviction.reason for eviction in moment.evicted)),
            " ".join(problem.code for problem in moment.problems),
            *(step.report.get(key) for key in _REPORTED),
            past.defects,
        ]
