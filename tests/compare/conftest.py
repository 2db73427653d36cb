from memory_core import Memory
from memory_core.analysis.compare.comparison import compare
from memory_core.analysis.compare.conversations import prepare_conversation
from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.own_facts import parse_fact
from memory_core.analysis.compare.search import Plan
from memory_core.analysis.compare.study import Study
from memory_core.counting import DEFAULT_COUNTER
from memory_core.transcripts import Transcript
from tests.talk import assistant, small_talk, user


def compared(chats, *policies, facts=(), budgets=(), search=False, tools=None, **terms):
    """`chats` is one conversation's messages, or a list of transcripts or snapshots."""
    sources = [Transcript("chat", chats)] if isinstance(chats[0], dict) else chats
    conversations = [
        prepare_conversation(str(n), "", x, DEFAULT_COUNTER, tools)
        for n, x in enumerate(sources, 1)
    ]
    chosen = Terms(**terms)
    study = Study(conversations, chosen.rules, [parse_fact(fact) for fact in facts])
    return compare(study, chosen, Plan(policies, budgets, search))


def sized(role, tokens, word="apple"):
    """Make a message of exactly that many tokens."""
    message = {"role": role, "content": " ".join([word] * (tokens - 4))}
    assert Memory().conversation("size").add(message)[0].tokens == tokens
    return message


def orders(count, gap, talk=small_talk):
    """Make a chat that uses each order number once, `gap` turns after it was given."""
    messages = []
    for number in range(count):
        messages += [user(f"My order number is {48213 + 37 * number}."), assistant("Noted.")]
        messages += talk(gap - 1)
        messages += [user("Where is it?"), assistant(f"Order {48213 + 37 * number} has shipped.")]
    return messages
