"""Would the answer change? Send a sample of steps to a model under a policy and under keep-all.

A model may answer one prompt in two ways, so keep-all's prompt is sampled twice. How often those
two replies differ is the yardstick for the policy's.
"""

import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from memory_core.analysis.agent_runs import command_outputs
from memory_core.analysis.asking import Answer, Asker, Request, request_of, why_unsendable
from memory_core.analysis.compare.catalogue import find_tariff
from memory_core.analysis.compare.comparison import Comparison
from memory_core.analysis.compare.conversations import PreparedConversation
from memory_core.analysis.compare.costs import Terms
from memory_core.analysis.compare.rows import Row, dollars, part_of
from memory_core.analysis.compare.tariffs import Tariff, Usage
from memory_core.analysis.facts import Need
from memory_core.analysis.reply_diff import calls_in, diff_replies
from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.messages import counted
from memory_core.models.openai_model import OpenAIModel
from memory_core.policies.keep_all import KeepAll
from memory_core.policies.spec import parse_spec

USUAL_STEPS = 20
USUAL_DOLLARS = 1.0
HEADER = ("Steps", "Asked", "Call differs", "By chance", "Values differ", "By chance")
LEGEND = (
    "Each reply under the policy is held against keep-all's: its tool calls or command, and which "
    "needed values it uses. “By chance” is a second reply under keep-all, held against the first."
)

NOTHING_TO_CHECK = "No step's prompt differs from keep-all's and can be sent, so none is."

NEEDS_TOOLS = (
    "These conversations call tools but have no tool definitions, so a model could call none, and "
    "nothing is sent. Add the definitions"
)

_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Limits:
    """The caps on one check. That in dollars holds only where the model's prices are known."""

    steps: int = USUAL_STEPS
    dollars: float = USUAL_DOLLARS

    def __post_init__(self) -> None:
        if self.steps < 1:
            raise InvalidInput(f"The cap on steps is at least 1, not {self.steps}.")
        if not self.dollars >= 0:
            raise InvalidInput(f"The cap in dollars is from 0 up, not {self.dollars:g}.")


class Probe(NamedTuple):
    """One step to ask about, with its three requests."""

    conversation: PreparedConversation
    seq: int
    needed: list[Need]
    is_miss: bool
    under_policy: Request
    whole: Request
    whole_again: Request

    @property
    def requests(self) -> tuple[Request, Request, Request]:
        return self.under_policy, self.whole, self.whole_again

    @property
    def reply_tokens(self) -> int:
        """The size of the recorded reply, which is our guess at each new one's."""
        return self.conversation.keep_all.messages[self.seq].tokens


class Quote(NamedTuple):
    """The steps that fit under the caps, and what is still to be sent for them."""

    probes: list[Probe]
    requests: list[Request]
    dollars: float | None
    """Without any cache, if each reply is as long as the recorded one. None without prices."""
    over_cap: int
    """How many more steps were drawn, but would have cost too much."""

    def sentence(self, model: OpenAIModel) -> str:
        misses = sum(probe.is_miss for probe in self.probes)
        steps = f"{counted(len(self.probes), 'step')}, {misses:,} of them with a miss."
        capped = f" The cap in dollars leaves out {self.over_cap:,} more." if self.over_cap else ""
        if not self.requests:
            return f"{steps}{capped}{' Their replies are known already.' if self.probes else ''}"
        tokens = counted(sum(request.tokens for request in self.requests), "token")
        price = "Its price is not known, so only the cap on steps holds."
        if self.dollars is not None:
            price = f"That is about {dollars(self.dollars)}, without counting on a cache."
        return (
            f"{steps}{capped} This sends {counted(len(self.requests), 'prompt')} of {tokens} "
            f"in all to {model.name} at {model.host}. {price}"
        )


class Difference(NamedTuple):
    """How a reply differs from keep-all's first. Wording is not compared."""

    call: bool
    values: bool


class Outcome(NamedTuple):
    is_miss: bool
    under_policy: Difference
    by_chance: Difference
    has_call: bool = True
    """Whether any of the three replies made a call, without which none could differ."""


def row_to_check(comparison: Comparison) -> Row | None:
    """Return the advised run; or, if that is keep-all or none, the nearest one that evicts."""
    advice = comparison.advice
    rows = filter(None, (advice.limited, advice.row, *comparison.rows))
    return next(filter(_is_checkable, rows), None)


def sample_steps(comparison: Comparison, row: Row, most: int) -> list[Probe]:
    """Draw up to `most` steps, the same each time: misses and others in turn, while both last.

    A step is left out if the policy sends all of it anyway, or if either prompt cannot be sent.
    With a larger `most`, the steps of a smaller one come first.
    """
    study, limit = comparison.study, comparison.terms.our_limit
    missed = {(study.uses[index].conversation, study.uses[index].need.step) for index in row.missed}
    needs: dict[tuple[int, int], list[Need]] = {}
    for number, need in (study.uses[index] for index in comparison.counted):
        needs.setdefault((number, need.step), []).append(need)

    groups: dict[bool, list[tuple[int, int]]] = {True: [], False: []}
    for number, conversation in enumerate(study.conversations):
        pairs = zip(study.past(number, row.spec).steps, conversation.keep_all.steps, strict=True)
        for index, (step, bound) in enumerate(pairs):
            is_sendable = not why_unsendable(step) and 0 < bound.prompt.tokens <= limit
            if is_sendable and step.record != bound.record:
                groups[(number, step.seq) in missed].append((number, index))
    for group in groups.values():
        random.Random(0).shuffle(group)
    ranked = sorted((n, not miss, at) for miss in groups for n, at in enumerate(groups[miss]))
    chosen = [at for _, _, at in ranked[:most]]

    # Replayed again, one at a time, so that the prompts of a large study are never all in memory.
    probes = {}
    for number, places in groupby(sorted(chosen), lambda at: at[0]):
        conversation, steps = study.conversations[number], study.past(number, row.spec).steps
        for at in places:
            step, whole = steps[at[1]], request_of(conversation.keep_all.steps[at[1]])
            key, again = (number, step.seq), replace(whole, sample=1)
            probes[at] = Probe(
                conversation,
                step.seq,
                needs.get(key, []),
                key in missed,
                request_of(step),
                whole,
                again,
            )
    return [probes[at] for at in chosen]


def quote(
    probes: Sequence[Probe], asker: Asker, name: str, terms: Terms, most_dollars: float
) -> Quote:
    """Take the steps in order while all of them, known or not, cost no more than the cap.

    So running a check again asks about the same steps, and pays for nothing.
    """
    tariff, kept = find_tariff(name), list[Probe]()
    if tariff and tariff.name == terms.tariff.name:
        tariff = terms.tariff  # With the user's own prices.
    prices: dict[Request, float] = {}
    for probe in probes:
        more = {x: _price(x, probe, tariff, terms.factor) for x in probe.requests}
        if sum((prices | more).values()) > most_dollars:
            break
        prices |= more
        kept.append(probe)
    requests = asker.unanswered(prices)
    price = sum(prices[request] for request in requests) if tariff else None
    return Quote(kept, requests, price, len(probes) - len(kept))


def outcomes_of(probes: Iterable[Probe], answers: Mapping[Request, Answer]) -> Iterator[Outcome]:
    """Compare the replies of each step that has all three."""
    for probe in probes:
        under_policy, whole, again = (_reply(answers, request) for request in probe.requests)
        if under_policy and whole and again:
            policy, chance = (_difference(probe, reply, whole) for reply in (under_policy, again))
            by_commands = bool(command_outputs(probe.conversation.keep_all.messages))
            has_call = any(calls_in(reply, by_commands) for reply in (under_policy, whole, again))
            yield Outcome(probe.is_miss, policy, chance, has_call)


def table_of(outcomes: Sequence[Outcome]) -> list[tuple[str, ...]]:
    """Return the rows that go under `HEADER`. Misses are sampled more, so they are not pooled."""
    rows = []
    for title, is_miss in (("With a miss", True), ("Without", False)):
        if some := [outcome for outcome in outcomes if outcome.is_miss == is_miss]:
            pairs = [(outcome.under_policy, outcome.by_chance) for outcome in some]
            counts = (
                sum(pair[side][field] for pair in pairs) for field in (0, 1) for side in (0, 1)
            )
            rows.append((title, f"{len(some):,}", *(part_of(n, len(some)) for n in counts)))
    return rows


def conclusion(outcomes: Sequence[Outcome]) -> str:
    """Say whether the policy changed more replies than chance did, by a one-sided sign test."""
    if not outcomes:
        return "No step has all three of its replies, so nothing can be said."
    pairs = [(any(outcome.under_policy), any(outcome.by_chance)) for outcome in outcomes]
    changed, noisy = (sum(side) for side in zip(*pairs, strict=True))
    worse, better = pairs.count((True, False)), pairs.count((False, True))
    either = worse + better
    chance = sum(math.comb(either, n) for n in range(worse, either + 1)) / 2**either
    verdict = (
        "That is more than chance would give."
        if chance < _SIGNIFICANT
        else "With so few steps, that could still be chance."
        if worse > better
        else "That is no more than chance gave."
    )
    no_calls = "" if any(each.has_call for each in outcomes) else " No reply made a call."
    return (
        f"Under the policy, the call or the needed values differed from keep-all's at {changed:,} "
        f"of {counted(len(outcomes), 'step')}. Keep-all differed from itself at {noisy:,}. "
        f"{verdict}{no_calls} A different reply need not be a worse one."
    )


def _price(request: Request, probe: Probe, tariff: Tariff | None, factor: float) -> float:
    if tariff is None:
        return 0
    tokens = request.tokens * factor
    tier = sum(tokens > each.start for each in tariff.tiers)
    reply = probe.reply_tokens * factor * tariff.output_price / 1e6
    return tariff.dollars(Usage(tokens, written=tokens), tier) + reply


def _is_checkable(row: Row) -> bool:
    policy = parse_spec(row.spec)
    return policy.can_simulate and not policy.needs_future and policy.name != KeepAll.name


def _reply(answers: Mapping[Request, Answer], request: Request) -> Json | None:
    return answers[request].message if request in answers else None


def _difference(probe: Probe, reply: Json, reference: Json) -> Difference:
    by_commands = bool(command_outputs(probe.conversation.keep_all.messages))
    ours, theirs = (
        diff_replies(
            each, reference, probe.needed, probe.conversation.facts, by_commands=by_commands
        )
        for each in (reply, reference)
    )
    return Difference(ours.verdict not in ("same", "no_calls"), ours.used != theirs.used)
