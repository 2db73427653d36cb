"""Recording a prompt that was really sent, whatever was written since it was made."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from memory_core.engine.attachments import as_text
from memory_core.engine.prompt import Prompt
from memory_core.json_data import Json, to_json
from memory_core.messages import Message, data_of
from memory_core.records import UNSAVED, Attachment, Record, StepTaken
from memory_core.spans import each_seq, to_spans


class Observed(NamedTuple):
    prompt: Prompt
    report: Json
    """What the call told of itself."""


def as_sent(
    observed: Observed, seq: int, recent: Sequence[Record]
) -> tuple[StepTaken, Mapping[str, str]]:
    """The step for the reply `seq`, and the texts that it refers to.

    The prompt's new user message had no place in the history yet. It is looked for in `recent`.
    """
    prompt = observed.prompt
    plan, texts = prompt._plan, prompt._sources.texts
    # Beyond ten fields `_replace` resizes a tuple, and Python keeps up to 2,000 of the leftovers.
    step = StepTaken(
        seq,
        plan.spans,
        plan.tokens,
        plan.edits,
        plan.attachments,
        plan.overflow,
        observed.report,
        plan.recalled,
        plan.missed,
        plan.altered,
        plan.policy,
    )
    draft = prompt._basis.draft if prompt._basis else None
    if draft is None or not step.spans or step.spans[-1][1] <= draft.seq:
        return step, texts
    for each in reversed(recent):
        if (
            isinstance(each, Message)
            and each.seq >= draft.seq
            and data_of(each.whole or each) == data_of(draft)
        ):
            return _with_draft_at(step, draft.seq, each.seq), texts
    unsaved = as_text(to_json(data_of(prompt._held()[-1])))
    return _with_draft_inline(step, draft, unsaved.ref), {**texts, unsaved.ref: unsaved.text}


def _with_draft_at(step: StepTaken, old: int, new: int) -> StepTaken:
    """Another writer may have taken the seq that the new user message was to get."""
    if old == new:
        return step
    return step._replace(
        spans=to_spans(new if seq == old else seq for seq in each_seq(step.spans)),
        edits=tuple(e._replace(seq=new) if e.seq == old else e for e in step.edits),
        attachments=tuple(a._replace(seq=new) if a.seq == old else a for a in step.attachments),
    )


def _with_draft_inline(step: StepTaken, draft: Message, ref: str) -> StepTaken:
    """The caller stored another wording than it sent, so the step carries the one sent."""
    tokens = next((edit.tokens for edit in step.edits if edit.seq == draft.seq), draft.tokens)
    others = (a._replace(seq=UNSAVED) if a.seq == draft.seq else a for a in step.attachments)
    return step._replace(
        spans=to_spans(seq for seq in each_seq(step.spans) if seq != draft.seq),
        edits=tuple(edit for edit in step.edits if edit.seq != draft.seq),
        attachments=(*others, Attachment("message", ref, tokens)),
    )
