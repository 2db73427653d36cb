"""Shows new messages to the policy, and records the step that led to each reply."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from memory_core.counting import Counter
from memory_core.edits import Edit
from memory_core.engine.attachments import (
    MessageInputs,
    as_text,
    context_attachment,
    tools_attachment,
)
from memory_core.engine.log.shared_rows import MOST_UNSHARED
from memory_core.engine.prompt import NO_TEXTS, Prompt, PromptOrigin, StepTexts
from memory_core.engine.write.change import Change, policy_record, refuse_without_future
from memory_core.engine.write.composer import PromptComposer
from memory_core.errors import InvalidInput, PromptTooLarge, StoreError
from memory_core.json_data import Json, to_json
from memory_core.messages import Message, data_of
from memory_core.policies.base import Policy
from memory_core.policies.thinking import drop_stale_signatures, note_signature
from memory_core.policies.window import Future, Window
from memory_core.records import UNSAVED, Attachment, Record, StepTaken, Text
from memory_core.spans import Spans, covers, each_seq, to_spans

# The window gives way to these attachments. The others give way to the window.
_RESERVED = ("tools", "context")
_SEQ, _REPORT = map(StepTaken._fields.index, ("seq", "report"))


class Observed(NamedTuple):
    """A model call that really happened."""

    prompt: Prompt
    report: Json
    """What the call told of itself."""
    asked_at: int | None = None
    """When it began, which dates the messages before its reply."""


@dataclass(slots=True)
class NewMessages:
    """Checked messages that one write adds, and their circumstances."""

    messages: Sequence[Json]
    metadata: Json | None = None
    micros: int | None = None
    """Their time; by default, that of the write."""
    tools: Text | None = None
    observed: Observed | None = None
    """The call that gave the first reply among them. The other steps are simulated."""
    inputs: Sequence[MessageInputs] = ()
    """One for each message, in place of `micros` and `tools`."""
    tokens: Sequence[int] | None = None
    """What each costs, if that is known."""
    last_prompt: PromptOrigin | None = None
    """The latest `prompt()`, which may have counted the user message already."""
    counted_by: str | None = None
    future: Future | None = None
    """The finished transcript that they are a stretch of, if they are not all of it."""

    def count(self, counter: Counter) -> Sequence[int]:
        """Return each message's tokens. A retry after a race counts nothing again."""
        if self.tokens is None or self.counted_by not in (None, counter.name):
            self.tokens = count_messages(self.messages, counter, self.last_prompt)
            self.counted_by = counter.name
        return self.tokens


def count_messages(
    messages: Sequence[Json], counter: Counter, last_prompt: PromptOrigin | None
) -> list[int]:
    """Count each message, but for a user message that the last prompt has just counted."""
    draft = last_prompt.draft if last_prompt and last_prompt.counter == counter.name else None
    if draft is None:
        return list(map(counter.message, messages))
    known = data_of(draft)
    return [draft.tokens if data == known else counter.message(data) for data in messages]


def add_messages(change: Change, new: NewMessages) -> bool:
    """Show each message to the policy, with a step before each assistant message."""
    window, observed, tools = change.state.window, new.observed, new.tools
    if observed:
        _check_not_deleted(change, observed.prompt)
    policy = change.start_policy()
    if policy.needs_future:
        is_whole = not (change.base or observed) and any(
            m["role"] == "assistant" for m in new.messages
        )
        window.future = new.future or (Future(new.messages) if is_whole else None)
        refuse_without_future(policy, window.future)
    attachments = _tool_attachments(change, tools) if tools else ()
    context, in_place = None, False
    window.now = now = change.now if new.micros is None else new.micros
    if observed:
        window.now = observed.asked_at or now
        if sent := observed.prompt.record.attachments:
            _reserve(window, [each for each in sent if each.kind in _RESERVED])
    elif attachments:
        _reserve(window, attachments)

    for index, tokens in enumerate(new.count(change.counter)):
        data = new.messages[index]
        if index:
            change.cut_entry_if_large()
        if new.inputs:
            window.now, next_tools, context, in_place = new.inputs[index]
            if next_tools != tools:
                tools, attachments = next_tools, _tool_attachments(change, next_tools)
                _reserve(window, attachments)
        step = None
        if data["role"] == "assistant":
            if observed:
                step = _observed_step(change, policy, observed)
                _reserve(window, attachments)
                window.now, observed = now, None
            else:
                step = _simulated_step(change, policy, attachments, context)
            is_shared = _share_rows(change, step.spans, step.edits)
            change.records.append(change.state.sharing.as_stored(step) if is_shared else step)
        message = change.new_message(data, tokens, new.metadata, in_place)
        if step and policy.checks_signatures and not message.is_bare:
            note_signature(window, message, step)
        for source in change.sources:
            source.on_added(change, message)
        policy.add(window, message)
        if window.just_evicted:
            change.pass_on_evicted()
    _share_rows(change, window.spans, window.edits)  # So that the head can give their numbers.
    return True


def next_step(
    trial: Change, question: tuple[Json, int] | None, tools: Text | None, context: Text | None
) -> tuple[StepTaken, StepTexts]:
    """Work out what would be sent now, after a new user message and its tokens if there is one.

    The change is only a trial, to be thrown away. Raises `PromptTooLarge`.
    """
    window, policy = trial.state.window, trial.start_policy()
    if policy.needs_future:
        refuse_without_future(policy)
    window.now = trial.now
    message = trial.new_message(*question) if question else None
    attachments = [tools_attachment(tools, trial.counter)] if tools else []
    if context:
        user = message or window.question()
        if user is None:
            raise InvalidInput("Context goes with a user message, and the window holds none.")
        attachments.append(context_attachment(context, user, trial.counter))
    if attachments:
        _reserve(window, attachments)
    if message:
        policy.add(window, message)
        if window.just_evicted:
            trial.pass_on_evicted()
    if overflow := trial.prepare(policy):
        raise overflow
    step = _window_step(trial, _still_carried(window, attachments) if attachments else (), None)
    if not (attachments or trial.sources):
        return drop_stale_signatures(window, step), NO_TEXTS
    step, stored, blocks = _with_sections(trial, policy, step, context)
    stored.update(filter(None, (tools, context)))
    texts = StepTexts(stored, lambda _: blocks["recalled"], lambda _: blocks["profile"])
    return drop_stale_signatures(window, step), texts


def _simulated_step(
    change: Change, policy: Policy, tools: tuple[Attachment, ...], context: Text | None
) -> StepTaken:
    window, attachments = change.state.window, tools
    if context and (user := window.question()):
        attachments = (*tools, context_attachment(context, user, change.counter))
        change.store_text(attachments[-1], context.text)
        _reserve(window, attachments)
    overflow = change.prepare(policy)
    step = _window_step(change, _still_carried(window, attachments) if context else tools, overflow)
    if change.sources and not overflow:
        known = len(step.attachments)
        step, stored, _ = _with_sections(change, policy, step, context)
        _store_texts(change, step.attachments[known:], stored)
    if context:
        _reserve(window, tools)
    return step if overflow else drop_stale_signatures(window, step)


def _observed_step(change: Change, policy: Policy, observed: Observed) -> StepTaken:
    """Record the prompt that was really sent, whatever has been written since it was made."""
    window, prompt = change.state.window, observed.prompt
    change.prepare(policy)
    sent, texts = prompt.record, prompt.texts.stored
    # Beyond ten fields `_replace` resizes a tuple, and Python keeps up to 2,000 of the leftovers.
    fields: list[Any] = list(sent)
    fields[_SEQ], fields[_REPORT] = change.state.size, observed.report
    step = StepTaken._make(fields)
    draft = prompt.origin.draft if prompt.origin else None
    if draft and step.spans and step.spans[-1][1] > draft.seq:
        seq = _stored_seq(draft, [*window.held, *change.records])
        if seq is None:
            unsaved = as_text(to_json(data_of(prompt.held()[-1])))
            step = _with_draft_inline(step, draft, unsaved.ref)
            texts = {**texts, unsaved.ref: unsaved.text}
        elif seq != draft.seq:
            step = _with_draft_at(step, draft.seq, seq)
    if window.notes:  # The prompt was made from a copy; this window loses the same thinking.
        drop_stale_signatures(window, step._replace(spans=window.spans, edits=window.edits))
    if step.attachments:
        _store_texts(change, step.attachments, texts)
    if prompt.origin and prompt.origin.spec != change.state.spec:
        return step._replace(policy=policy_record(prompt.origin.spec))
    return step


def _window_step(
    change: Change, attachments: tuple[Attachment, ...], overflow: PromptTooLarge | None
) -> StepTaken:
    window = change.state.window
    return StepTaken(
        change.state.size,
        window.spans,
        window.tokens + window.reserved,
        window.edits,
        attachments,
        (overflow.needed, overflow.limit, overflow.unit) if overflow else None,
    )


def _with_sections(
    change: Change, policy: Policy, step: StepTaken, context: Text | None
) -> tuple[StepTaken, dict[str, str], dict[str, str]]:
    """Return the step with the policy's sections, their texts to store, and their blocks."""
    window = change.state.window
    if not change.sources:
        return step, {}, {}
    composer = PromptComposer(step, policy, window, change.counter, context.text if context else "")
    for source in change.sources:
        source.render(change, composer)
    return composer.step, composer.stored, composer.blocks


def _check_not_deleted(change: Change, prompt: Prompt) -> None:
    if prompt.origin and prompt.origin.log not in (None, change.origin):
        raise StoreError(
            "The conversation was deleted after this prompt was made, so the reply was not stored."
        )


def _reserve(window: Window, attachments: Iterable[Attachment]) -> None:
    """Tell the policy what the prompt costs beyond its messages."""
    window.reserved = window.priming
    for attachment in attachments:
        window.reserved += attachment.tokens


def _tool_attachments(change: Change, tools: Text | None) -> tuple[Attachment, ...]:
    if tools is None:
        return ()
    attachment = tools_attachment(tools, change.counter)
    change.store_text(attachment, tools.text)
    return (attachment,)


def _still_carried(window: Window, attachments: Iterable[Attachment]) -> tuple[Attachment, ...]:
    """Leave out the context if an emulation has dropped the very message that carried it."""
    carried = tuple(a for a in attachments if a.seq is None or covers(window.spans, a.seq))
    _reserve(window, carried)
    return carried


def _store_texts(
    change: Change, attachments: Iterable[Attachment], texts: Mapping[str, str]
) -> None:
    for attachment in attachments:
        if attachment.ref not in ("", change.state.summary.latest.ref):
            change.store_text(attachment, texts[attachment.ref])


def _share_rows(change: Change, spans: Spans, edits: tuple[Edit, ...]) -> bool:
    """Store once the rows of a long window. Return False if the window is too short for that."""
    if len(spans) <= MOST_UNSHARED and len(edits) <= MOST_UNSHARED:
        return False
    change.state.sharing = change.state.sharing.including(spans, edits, change.records)
    return True


def _stored_seq(draft: Message, recent: Sequence[Record]) -> int | None:
    """Find the place that a prompt's new user message has been given in the history."""
    for each in reversed(recent):
        if (
            isinstance(each, Message)
            and each.seq >= draft.seq
            and data_of(each.whole or each) == data_of(draft)
        ):
            return each.seq
    return None


def _with_draft_at(step: StepTaken, old: int, new: int) -> StepTaken:
    """Move the new user message, since another writer took the seq that it was to get."""
    return step._replace(
        spans=to_spans(new if seq == old else seq for seq in each_seq(step.spans)),
        edits=tuple(e._replace(seq=new) if e.seq == old else e for e in step.edits),
        attachments=tuple(a._replace(seq=new) if a.seq == old else a for a in step.attachments),
    )


def _with_draft_inline(step: StepTaken, draft: Message, ref: str) -> StepTaken:
    """Have the step carry the wording that was sent, since the caller stored another."""
    tokens = next((edit.tokens for edit in step.edits if edit.seq == draft.seq), draft.tokens)
    others = (a._replace(seq=UNSAVED) if a.seq == draft.seq else a for a in step.attachments)
    return step._replace(
        spans=to_spans(seq for seq in each_seq(step.spans) if seq != draft.seq),
        edits=tuple(edit for edit in step.edits if edit.seq != draft.seq),
        attachments=(*others, Attachment("message", ref, tokens)),
    )
