"""What every `Evicting` policy promises, as checks on seeded random conversations.

Each check tries the policy under many settings of the parameters that it inherits. Tokens are
counted as characters, so that small messages reach the limits.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, pairwise
from random import Random
from typing import Any

from memory_core.analysis.checker import Checker, Expected
from memory_core.analysis.timeline import Timeline
from memory_core.engine import Conversation, Memory, Prompt, snapshot
from memory_core.errors import InvalidInput, PromptTooLarge
from memory_core.json_data import Json
from memory_core.messages import readable_data
from memory_core.policies.evicting import Evicting
from memory_core.policies.parameters import with_settings
from memory_core.policies.spec import parse_spec, spec_of
from memory_core.stores import Entry, Head, InMemoryStore

_WORDS = ("tram", "src/app.py", "locker 41", "Oslo", "read_file", "HAT157", "the", "and then")
_DEFECTS = {"unanswered_call", "stray_result", "reply_too_large"}


class Case:
    """One random try of a policy: it makes up settings and messages, and words a failure."""

    def __init__(self, policy: Evicting, seed: int) -> None:
        self.random = Random(seed)
        self._policy, self._seed = policy, seed
        self.spec = spec_of(policy)
        self.now = 0

    def spec_with(self, **settings: Any) -> str:
        """Return the policy's spec under these settings, as far as it takes them."""
        self.spec = spec_of(with_settings(self._policy, **settings))
        return self.spec

    def any_spec(self, may_expire: bool = True) -> str:
        pick = self.random.choice
        return self.spec_with(
            max_tokens=pick([None, *[self.random.randint(1, 1500)] * 9]),
            max_messages=pick([None, None, self.random.randint(1, 14)]),
            max_age=pick([None] * 5 + [9]) if may_expire else None,
            evict_to=pick([1.0, 1.0, 0.75, 0.1]),
            keep_first=pick([0, 0, 1, 2]),
            mask_tools_after=pick([None, None, None, 2]),
            shorten_oversize=pick([False, True]),
        )

    def plain_spec(self, max_tokens: int, **settings: Any) -> str:
        unset = {"max_messages": None, "max_age": None, "mask_tools_after": None, "keep_first": 0}
        return self.spec_with(max_tokens=max_tokens, **{"evict_to": 1.0, **unset, **settings})

    def chat(self, spec: str, store: InMemoryStore | None = None) -> Conversation:
        memory = Memory(store, spec, counter=_characters, clock=lambda: self.now)
        return memory.conversation("contract")

    def text(self, most_lines: int = 30) -> str:
        lines = min(self.random.choice([1, 1, 1, 2, 5, 30]), most_lines)
        return "\n".join(" ".join(self.random.choices(_WORDS, k=2)) for _ in range(lines))

    def round(self, result: str | None = None) -> list[Json]:
        ids = self.random.sample(["a", "b", "c"], 1 if result else self.random.randint(1, 2))
        function = {"name": "look_up", "arguments": "{}"}
        calls = [{"id": id, "type": "function", "function": function} for id in ids]
        results = [
            {"role": "tool", "tool_call_id": id, "content": result or self.text()} for id in ids
        ]
        return [{"role": "assistant", "content": None, "tool_calls": calls}, *results[::-1]]

    def turn(self) -> list[Json]:
        rounds = [each for _ in range(self.random.choice([0, 0, 1, 4])) for each in self.round()]
        return [_user(self.text()), *rounds, _reply(self.text())]

    def messages(self) -> list[Json]:
        """Make up mostly sound turns, with every kind of defect among them."""
        messages: list[Json] = []
        for _ in range(self.random.randint(1, 10)):
            call, *results = self.round()
            instruction = {
                "role": self.random.choice(["system", "developer"]),
                "content": "Be brief.",
            }
            odd = [[call], results, [call, *results], [instruction], [_user("u")], [_reply("a")]]
            messages += self.turn() if self.random.random() < 0.6 else self.random.choice(odd)
        return messages

    def require(self, holds: object, fault: str) -> None:
        if not holds:
            raise AssertionError(f"Under {self.spec}, with the seed {self._seed}, {fault}.")


def every_prompt_is_valid_and_within_the_limits(case: Case) -> None:
    chat = case.chat(case.any_spec())
    for size, message in enumerate(case.messages(), 1):
        case.now += 1
        chat.add(message)
        action = case.random.randrange(25)
        if action < 2:
            (chat.pin, chat.unpin)[action](case.random.randrange(size))
        elif action == 2:
            chat.set_policy(case.any_spec())
        if prompt := _prompt_of(chat):
            _check_prompt(case, chat, prompt)


def every_step_of_a_whole_transcript_is_valid(case: Case) -> None:
    chat = case.chat(case.any_spec())
    chat.add(*case.messages(), *case.turn())
    for moment in Timeline(snapshot(chat)).moments:
        faults = [each.explanation for each in moment.problems if each.code != "too_large"]
        case.require(not faults, f"a step is faulty: {' '.join(faults).rstrip('.')}")


def a_prompt_is_refused_only_when_its_essentials_do_not_fit(case: Case) -> None:
    question, last = _user(case.text()), case.round()
    limit = sum(map(_characters, [question, *last])) + case.random.choice([0, 0, 50, 500])
    chat = case.chat(case.plain_spec(limit, keep_first=case.random.randint(0, 2)))
    chat.add(*case.turn(), *case.turn(), question, *case.round(), *last)
    case.require(_prompt_of(chat), "a prompt was refused although its essentials fit")


def a_step_that_cannot_fit_evicts_nothing(case: Case) -> None:
    chat = case.chat(case.any_spec(may_expire=False))
    for message in case.messages():
        before = len(chat.evictions())
        chat.add(message)
        if message["role"] in ("user", "tool") and not _prompt_of(chat):
            reasons = {eviction.reason for eviction in chat.evictions()[before:]}
            case.require(reasons <= _DEFECTS, f"a refused step evicted for {sorted(reasons)}")


def a_result_that_can_never_fit_costs_no_earlier_turn(case: Case) -> None:
    chat = case.chat(case.plain_spec(2000))
    chat.add([_user("u"), _reply("a")] * 3)
    chat.add(_user("u"), *case.round("x" * case.random.randint(2000, 9000)), *case.round("t"))
    held = {message.seq for message in chat.window()}
    case.require(held >= set(range(7)) or chat.shortenings(), "earlier turns left in vain")


def a_task_outlives_its_rounds(case: Case) -> None:
    keep_first = case.random.randint(0, 1)
    chat = case.chat(case.plain_spec(case.random.randint(100, 900), keep_first=keep_first))
    rounds = [each for _ in range(30) for each in case.round(case.text(2))]
    chat.add(_user("task"), *rounds, _reply("done"), _user("go on"))
    case.require(chat.window()[0].text == "task", "the task left while it could have stayed")


def evict_to_works_within_one_turn(case: Case) -> None:
    chat = case.chat(case.plain_spec(1000, evict_to=0.5))
    chat.add(_user("task"), *(each for _ in range(90) for each in case.round(case.text(2))))
    batches = sorted({eviction.after_seq for eviction in chat.evictions()})
    case.require(batches, "a long turn evicted nothing")
    gaps = [later - earlier for earlier, later in pairwise(batches)]
    case.require(sum(gaps) >= 6 * len(gaps), "a long turn evicted at nearly every step")


def a_pinned_turn_stays_whole(case: Case) -> None:
    chat = case.chat(case.any_spec())
    chat.add(*case.turn())
    pinned = chat.add(*case.turn())
    chat.pin(pinned[0].seq)
    chat.add(*case.turn(), *case.turn(), *case.turn())
    held = [message for message in chat.window() if message.turn == 2]
    case.require(held == pinned, "a pinned turn lost something")


def every_message_is_held_or_has_a_reason(case: Case) -> None:
    chat = case.chat(case.any_spec())
    chat.add(case.messages())
    evictions = [each for each in chat.evictions() if each.returned_at is None]
    seqs = sorted([each.seq for each in evictions] + [each.seq for each in chat.window()])
    case.require(seqs == list(range(len(chat.history()))), "a message is not accounted for")
    for each in evictions:
        is_explained = each.reason != "damaged" and "the rule " not in each.explanation
        case.require(is_explained, f"an eviction reads: {each.explanation}")


def a_restart_at_every_message_changes_nothing(case: Case) -> None:
    """This fails for a policy that keeps state of its own, reads a clock or is unseeded."""
    spec, messages, store = case.any_spec(), case.messages(), _StoreOfBytes()
    at_once = case.chat(spec)
    at_once.add(messages)
    for message in messages:
        case.chat(spec, store).add(message)
    facts = list(_facts_of(at_once)), list(_facts_of(case.chat(spec, store)))
    case.require(facts[0] == facts[1], "the same messages gave other windows after a restart")


def shortened_text_stays_the_same(case: Case) -> None:
    chat = case.chat(case.plain_spec(case.random.randint(800, 2000)))
    seen: dict[int, Json] = {}
    for message in (each for _ in range(8) for each in case.turn()):
        before = len(chat.shortenings())
        chat.add(message)
        again = {each.seq for each in chat.shortenings()[before:]}
        for held in chat.window():
            now = held.to_openai()
            is_same = held.seq in again or seen.get(held.seq, now) == now
            case.require(is_same, f"message {held.seq} changed without a reason")
            seen[held.seq] = now


CHECKS: dict[str, tuple[Callable[[Case], None], int]] = {
    check.__name__: (check, tries)
    for check, tries in (
        (every_prompt_is_valid_and_within_the_limits, 100),
        (every_step_of_a_whole_transcript_is_valid, 40),
        (a_prompt_is_refused_only_when_its_essentials_do_not_fit, 40),
        (a_step_that_cannot_fit_evicts_nothing, 40),
        (a_result_that_can_never_fit_costs_no_earlier_turn, 5),
        (a_task_outlives_its_rounds, 10),
        (evict_to_works_within_one_turn, 3),
        (a_pinned_turn_stays_whole, 20),
        (every_message_is_held_or_has_a_reason, 40),
        (a_restart_at_every_message_changes_nothing, 20),
        (shortened_text_stays_the_same, 5),
    )
}
"""Each check, and how many seeds it is run with."""


def check_policy(spec: str, only: str | None = None) -> None:
    """Raise `AssertionError` if the policy breaks the contract, or the check that `only` names."""
    policy = evicting_policy(spec)
    for check, tries in map(CHECKS.__getitem__, [only] if only else checks_for(spec)):
        for seed in range(tries):
            check(Case(policy, seed))


def checks_for(spec: str) -> list[str]:
    """Name the checks that apply. Those that add message by message leave no future to read."""
    whole = (
        every_step_of_a_whole_transcript_is_valid,
        a_task_outlives_its_rounds,
        evict_to_works_within_one_turn,
    )
    return [each.__name__ for each in whole] if evicting_policy(spec).needs_future else list(CHECKS)


def evicting_policy(spec: str) -> Evicting:
    """Read a spec, and refuse a policy that makes none of these promises."""
    policy = parse_spec(spec)
    if not isinstance(policy, Evicting):
        raise InvalidInput(f"The contract is for subclasses of Evicting; {policy.name} is not one.")
    return policy


class _StoreOfBytes(InMemoryStore):
    """Keeps only what a database would, so that a new `Memory` must load it all."""

    def commit(self, head: Head, entries: Sequence[Entry], expected: int | None) -> bool:
        encoded = [entry._replace(body=bytes(entry.body)) for entry in entries]
        return super().commit(head._replace(body=bytes(head.body)), encoded, expected)


def _check_prompt(case: Case, chat: Conversation, prompt: Prompt) -> None:
    policy, history = parse_spec(chat.policy), chat.history()
    assert isinstance(policy, Evicting)
    sent = prompt.messages
    instructions = {m.role: (m.seq, m.to_openai()) for m in history if m.kind == "system"}
    expected = Expected(instructions.values(), None, policy.max_tokens)
    for problem in Checker().read(zip(count(), sent)).problems(prompt.tokens, expected):
        case.require(False, f"a prompt is faulty: {problem.explanation.rstrip('.')}")
    case.require(prompt.tokens >= sum(map(_characters, sent)), "more is sent than is counted")
    case.require(len(sent) <= (policy.max_messages or len(sent)), "too many messages are sent")
    newest = [message.seq for message in history if message.kind == "user"][-1:]
    held = [message.seq for message in chat.window() if message.kind == "user"][-1:]
    case.require(held == newest, "the newest user message is missing")


def _facts_of(chat: Conversation) -> Iterator[object]:
    yield from ((message.seq, message.to_openai()) for message in chat.window())
    yield from (*chat.evictions(), *chat.shortenings())
    yield from (step.prompt.messages for step in chat.steps())


def _prompt_of(chat: Conversation) -> Prompt | None:
    try:
        return chat.prompt()
    except PromptTooLarge:
        return None


def _characters(message: Json) -> int:
    return len(readable_data(message))


def _user(text: str) -> Json:
    return {"role": "user", "content": text}


def _reply(text: str) -> Json:
    return {"role": "assistant", "content": text}
