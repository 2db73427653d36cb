"""The sentence for each eviction. It is made on reading, from a stored code and numbers."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from memory_core.edits import Edit
from memory_core.errors import InvalidInput
from memory_core.messages import counted
from memory_core.policies.registry import plugin_count, policy_class
from memory_core.policies.spec import policy_if_known
from memory_core.records import Left, Shortened


class Reason(NamedTuple):
    label: str
    """For chart legends."""
    clause: str


_TOKENS = "the prompt would have been {0:,} tokens, over {1:,}"
_MESSAGES = "the prompt would have been {0:,} messages, over {1:,}"
_WITHOUT_THE_OLDER = "even with everything older evicted, "
_BATCH = ", and the policy evicts in batches, down to {2:,}"
_OVER_TRIGGER = "the uncleared history came to {0:,} tokens, over the trigger of {1:,}"
_ITS_PROMPT = " of a prompt of {1:,} tokens ({0:,} messages)"

REASONS = {
    "max_tokens": Reason("Token limit", _TOKENS),
    "max_messages": Reason("Message limit", _MESSAGES),
    "oversize_tokens": Reason("Too large", _WITHOUT_THE_OLDER + _TOKENS),
    "oversize_messages": Reason("Too large", _WITHOUT_THE_OLDER + _MESSAGES),
    "max_age": Reason("Age limit", "its turn was {0} old, over the limit of {1}"),
    "token_batch": Reason("Batch", _TOKENS + _BATCH),
    "message_batch": Reason("Batch", _MESSAGES + _BATCH),
    "make_room": Reason(
        "Token limit",
        _TOKENS + ", so the window shrinks toward {2:,}, to leave room for what is remembered",
    ),
    "recall_room": Reason(
        "Token limit",
        "with {2:,} tokens kept free for recall, the prompt would have been {0:,}, over {1:,}",
    ),
    "reply_too_large": Reason(
        "Reply too large",
        "its turn and the reply did not both fit, and a turn does not stay without it",
    ),
    "repeated_system": Reason("Repeated system", "it repeats an instruction that is already held"),
    "replaced_system": Reason(
        "Replaced system", "a different message of the same role replaced it"
    ),
    "unanswered_call": Reason(
        "Defect", "the tool call did not get all its results, and providers reject that"
    ),
    "stray_result": Reason(
        "Defect", "it is a tool result that no call was waiting for, and providers reject that"
    ),
    "no_user_message": Reason(
        "Defect", "no user message came before it, and a prompt must open on one"
    ),
    "realigned": Reason(
        "Window's start", "after trimming, Spring AI drops messages until a user message is first"
    ),
    "start_on": Reason("Window's start", "start_on does not let the window open on its type"),
    "end_on": Reason("Window's end", "end_on does not let the window end on its type"),
    "start_is_full": Reason(
        "Token limit", "only the first {0:,} tokens are kept, and they were used up"
    ),
    "token_trigger": Reason(
        "Summarised", "the messages came to {0:,} tokens, and LangChain summarises from {1:,}"
    ),
    "message_trigger": Reason(
        "Summarised", "there were {0:,} messages, and LangChain summarises from {1:,}"
    ),
    "result_cleared": Reason("Cleared result", _OVER_TRIGGER),
    "arguments_cleared": Reason(
        "Cleared arguments", _OVER_TRIGGER + ", and a call's arguments go with its result"
    ),
    "not_sent": Reason("Not sent", "the application left it out" + _ITS_PROMPT),
    "sent_as_summary": Reason(
        "Summarised", "the application sent a summary, and left it out" + _ITS_PROMPT
    ),
    "cleared": Reason("Cleared", "the memory was cleared"),
    "damaged": Reason("Damaged record", "a stored record is damaged"),
}

_OCCASIONS = {
    "policy": ", when the policy changed",
    "pin": ", when a turn was pinned",
    "unpin": ", when a turn was unpinned",
    "damage": ", when a damaged record was found",
}

_WHOLE_PARTS = {
    "max_tokens",
    "max_messages",
    "oversize_tokens",
    "oversize_messages",
    "max_age",
    "token_batch",
    "message_batch",
    "make_room",
    "recall_room",
}
"""The codes that evict a whole turn or round, because of its first message."""

_TRIGGERS = {"token_trigger", "message_trigger"}
_CLEARINGS = {"result_cleared", "arguments_cleared"}

LIMITS = _WHOLE_PARTS | _TRIGGERS
"""The codes that evict to make room. A policy's sections take in what leaves for these."""

DEFECTS = {"unanswered_call", "stray_result", "no_user_message"}
"""The codes for what providers reject, however much room there is."""


def label_of(code: str) -> str:
    return REASONS[code].label if code in REASONS else code.replace("_", " ").capitalize()


def defects_sentence(count: int) -> str:
    """Say that figures leave out so many messages; "" if they leave out none."""
    if not count:
        return ""
    return (
        f"These figures leave out {counted(count, 'message')} as defects of the transcript: "
        "unanswered calls, stray results, or replies before any user message."
    )


def explain(left: Left, seq: int, kind: str, spec: str) -> str:
    """Say why the message `seq`, of this kind, is among those that `left` under this policy."""
    when = _when(left)
    opening = f"Left {when}"
    if left.occasion == "refused":
        opening = f"Kept out {when}"
    elif seq != left.spans[0][0] and left.reason not in _TRIGGERS:
        if kind == "tool" and left.reason not in ("cleared", "not_sent", "sent_as_summary"):
            opening = f"Left with its tool call {when}"
        elif left.reason in _WHOLE_PARTS:
            opening = f"Left {when}, with the rest of its turn"
    return f"{opening}: {_cause(left, spec)}."


def explain_shortening(record: Shortened, spec: str) -> str:
    sizes = f"from {record.tokens_before:,} tokens to {record.tokens:,}"
    if record.reason in _CLEARINGS:  # A placeholder may be longer than what it replaces.
        return f"Cleared {_when(record)}, {sizes}: {_cause(record, spec)}."
    return f"Shortened {sizes} {_when(record)}: {_cause(record, spec)}."


def explain_edit(edit: Edit, spec: str) -> str:
    """Explain an edit that follows from a policy's settings, and so has no record of why.

    Return "" for any other.
    """
    steps = getattr(policy_if_known(spec), "mask_tools_after", None)
    if edit.kind == "mask" and edit.placeholder is None and steps:
        return f"Masked: this policy sends a tool result whole for {counted(steps, 'step')} only."
    if edit.kind.endswith(("_lines", "_parts")):
        return f"Cut to its {edit.kind.replace('_', ' ')}: no more of it fits in the token limit."
    return ""


def _when(record: Left | Shortened) -> str:
    return f"at turn {record.turn}{_OCCASIONS.get(record.occasion, '')}"


def _cause(record: Left | Shortened, spec: str) -> str:
    """Fill in the clause of the record's code. The policy's own wording comes before ours."""
    code, numbers = record.reason, record.numbers
    own = _own_reasons(spec.partition(":")[0], tuple(sys.path), plugin_count())
    clause = f"the rule {code} applied"
    with suppress(LookupError, ValueError, TypeError, AttributeError):  # The numbers do not fit it.
        if code in own:
            clause = own[code].format(*numbers)
        elif code == "max_age":
            clause = _age_clause(*numbers)
        else:
            clause = REASONS[code].clause.format(*numbers)
    return f"{clause}; {record.why}" if record.why else clause


def _age_clause(*seconds: float) -> str:
    age, limit = (_in_units(int(each)) for each in seconds)
    # Two units are enough, unless the age would then read equal to its limit.
    shown = 2 if age[:2] != limit[:2] else None
    return REASONS["max_age"].clause.format(" ".join(age[:shown]), " ".join(limit[:shown]))


@lru_cache(maxsize=256)
def _own_reasons(name: str, *_where_it_is_sought: object) -> Mapping[str, str]:
    """Return a policy's clauses. It is cached, since listing the installed packages is slow."""
    try:
        return policy_class(name).reasons
    except InvalidInput:
        return {}


def _in_units(seconds: int) -> list[str]:
    """Split a duration into days, hours, minutes and seconds, without those that are zero."""
    parts = []
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1)):
        amount, seconds = divmod(seconds, size)
        if amount:
            parts.append(counted(amount, unit))
    return parts
