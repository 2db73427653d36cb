"""`fit`: a policy's prompt for a list of messages that another framework owns."""

from collections.abc import Iterable, Iterator
from typing import Any

from memory_core.counting import DEFAULT_COUNTER, CounterChoice
from memory_core.engine.arguments import checked_messages, new_id
from memory_core.engine.attachments import Context, Tools
from memory_core.engine.bulk import create
from memory_core.engine.memory import Memory, WindowsOnlyMemory
from memory_core.engine.prompt import Prompt
from memory_core.errors import InvalidInput
from memory_core.models.embedders import Embedder
from memory_core.policies.spec import DEFAULT_POLICY
from memory_core.reasoning import has_claudes_signature


def fit(
    messages: Iterable[Any],
    policy: str = DEFAULT_POLICY,
    *,
    tools: Tools | None = None,
    context: Context | None = None,
    counter: CounterChoice = DEFAULT_COUNTER,
    embedder: Embedder | None = None,
) -> Prompt:
    """Return the prompt that `policy` makes of a list of messages. Stores nothing."""
    if isinstance(messages, str | dict) or not isinstance(messages, Iterable):
        raise InvalidInput("fit takes a list of messages.")
    checked = checked_messages((list(messages),))
    # A signature holds only beside the context and the recalled text that its own step was sent.
    is_signed = any(map(has_claudes_signature, checked))
    memory = (Memory if is_signed else WindowsOnlyMemory)(
        policy=policy, counter=counter, embedder=embedder
    )
    chat = memory.conversation(new_id())
    # Tools weigh on every step, as they would have live, so that batches fall in the same places.
    listed, documents = _listed(tools), _listed(context)
    create(chat, checked, listed, None, context=documents if is_signed else None)
    return chat.prompt(tools=listed, context=documents)


def _listed(value: Any) -> Any:
    """Read an iterator into a list, since it is needed twice."""
    return list(value) if isinstance(value, Iterator) else value
