"""Detect that an endpoint cut a prompt short without saying so, as Ollama does."""

from collections.abc import Callable, Iterable

from memory_core.counting import FUNCTION
from memory_core.engine import Snapshot, Step
from memory_core.messages import Message, data_of
from memory_core.reasoning import thoughts_of

# Other vocabularies seldom need fewer tokens than ours, and never by this much.
_LEAST_SHARE = 0.8
_LEAST_GAP = 200


def truncation(past: Snapshot, step: Step, sent: Callable[[], Iterable[Message]]) -> str:
    """Explain that the endpoint read only part of a step's prompt; "" if nothing shows that."""
    reported, ours = step.report.get("input_tokens", 0), step.prompt.tokens
    if past.state.counter == FUNCTION or not _is_far_fewer(reported, ours):
        return ""
    if not _is_far_fewer(reported, ours - sum(m.tokens for m in sent() if _may_cost_less(m))):
        return ""
    return (
        f"It reports reading {reported:,} of the {ours:,} tokens that were sent, so the model "
        "probably never saw the oldest messages. Ollama drops them when its context is full: start "
        f"it with OLLAMA_CONTEXT_LENGTH={1 << ours.bit_length()} or more, set num_ctx in the "
        "model's Modelfile, or lower the policy's token limit."
    )


def _is_far_fewer(reported: int, ours: int) -> bool:
    return 0 < reported < min(_LEAST_SHARE * ours, ours - _LEAST_GAP)


def _may_cost_less(message: Message) -> bool:
    """Tell whether we may overcount it: media are estimated, and templates often drop reasoning."""
    data = data_of(message)
    content = data.get("content")
    has_media = isinstance(content, list) and any(part["type"] != "text" for part in content)
    return has_media or bool(thoughts_of(data))
