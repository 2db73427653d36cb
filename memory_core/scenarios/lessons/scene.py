"""Describe and price a played lane, as plain data for a lesson's picture."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from memory_core.analysis.compare.cache import cache_usage
from memory_core.analysis.compare.tariffs import Tariff, Usage
from memory_core.analysis.prefixes import Layouts
from memory_core.analysis.replay import simulate
from memory_core.analysis.timeline import Moment, Timeline
from memory_core.blocks import parts_of
from memory_core.counting import make_counter
from memory_core.messages import Message, excerpt, holds, makes_calls, readable
from memory_core.models.quoting_reader import quoting_reader
from memory_core.scenarios.lessons.lesson import LaneScript
from memory_core.scenarios.playing import NO_REPLY, Playback, play
from memory_core.scenarios.scenario import Clear, Filler, Reopen, Say, Scenario, System, Wait
from memory_core.spans import covers

_EVENTS: dict[type, str] = {Reopen: "reopen", Clear: "clear", Wait: "wait"}
_LONGEST = 96
_REJECTED = ("orphan_tool_result", "unanswered_call", "empty")

# Never the dashboard's own prices: a lesson's claim must be true on every machine.
# Fixed, so that a lesson's figures do not change with a provider's prices.
TARIFF = Tariff("Example", "prefix", 128, 1.25, 10, 0.1, 1, 1024, 5)

_CONVERSATIONS = 1000


class Row(NamedTuple):
    """One line of a picture: a message, a section, an event or a conversation's heading."""

    kind: str
    """A message's or section's kind; or "call", "talk" (filler), "event" or "conversation"."""
    text: str
    """For a section, a line for each of its passages. For an event, its key in `WORDS`."""
    state: str = "sent"
    """"sent", "left", "in_summary", "in_profile", "was_recalled" or "not_sent"."""
    left_at: int | None = None
    tokens: int = 0
    is_cut: bool = False
    is_watched: bool = False
    opens: int | None = None
    """The turn that it begins."""
    left_after: bool = False
    shortened_to: int | None = None
    """The tokens that the prompt has of a shortened message of the history."""


class MessageStatus(NamedTuple):
    """Where a message is at some step. `state` has the values of `Row.state`."""

    state: str
    turn: int | None = None
    """The turn at which it left the window."""
    is_after: bool = False
    """Whether that turn's reply pushed it out, so that the turn's own prompt still had it."""


class Bar(NamedTuple):
    """One step's tokens in the cost chart."""

    turn: int
    tokens: int
    cached: int


class Bill(NamedTuple):
    """The total tokens and cost of a lane's prompts."""

    tokens: int
    cached: int
    cost: float
    """In dollars, for a thousand such conversations, since one costs a fraction of a cent."""
    uncached_cost: float
    bars: tuple[Bar, ...]

    @property
    def cached_percent(self) -> int:
        return round(100 * self.cached / max(self.tokens, 1))


class Scene(NamedTuple):
    """All that a picture shows of one lane: its history, last prompt, reply and cost."""

    history: tuple[Row, ...]
    """The rows of all the lane's conversations in the order said, without the last reply."""
    prompt: tuple[Row, ...]
    reply: str
    problems: tuple[str, ...]
    tokens: int
    messages: int
    max_tokens: int | None
    max_messages: int | None
    bill: Bill

    @property
    def rejections(self) -> list[str]:
        """List the problems for which any provider would refuse the prompt."""
        return [code for code in self.problems if code in _REJECTED]


def play_lane(script: LaneScript) -> Playback:
    """Play a lane. A policy that reads ahead replays the conversation in which nothing is lost."""
    live = "keep-all" if script.reads_ahead else script.policy
    played = play(Scenario("", (live,), script.moves, script.system), live)
    if not script.reads_ahead:
        return played
    [(name, whole)] = played.timelines.items()
    return replace(played, timelines={name: Timeline(simulate(whole.past, script.policy))})


def last_reply(script: LaneScript, timeline: Timeline) -> str:
    """Return the reply to a played lane's last prompt."""
    step, last = timeline.moments[-1].step, script.moves[-1].action
    if script.reads_ahead and isinstance(last, Say) and last.assistant is None:
        # The replayed reply had the whole conversation to go on, which this prompt may not.
        return NO_REPLY if step.too_large else quoting_reader(step.prompt.messages)
    return readable(timeline.past.messages[step.seq])


def scene_of(script: LaneScript, played: Playback, watch: Sequence[str], with_bars: bool) -> Scene:
    conversation = script.moves[-1].conversation
    timeline = played.timelines[conversation]
    moment = timeline.moments[-1]
    blocks = {
        kind: ([part.strip() for _, part in parts_of(text) if part.strip()], tokens)
        for kind, text, tokens in timeline.attached(moment)
    }
    profile = blocks.get("profile", ([], 0))[0]
    owners = {move.conversation: move.owner for move in script.moves}
    history, talk = [], set()
    shortened = {each.seq: each.tokens for each in timeline.sent(moment) if each.whole}
    for each in _in_order(script, played):
        if isinstance(each, Row):
            history.append(each)
            continue
        name, message, is_talk = each
        row = _row(message, is_talk, watch)
        if name != conversation:
            is_theirs = message.kind == "user" and owners[name] == owners[conversation]
            is_carried = is_theirs and any(line in message.text for line in profile)
            history.append(row._replace(state="in_profile" if is_carried else "not_sent"))
        elif message.seq < moment.step.seq:
            state, turn, is_after = status_of(timeline, moment, message.seq)
            row = row._replace(shortened_to=shortened.get(message.seq))
            history.append(row._replace(state=state, left_at=turn, left_after=is_after))
            talk |= {message.seq} if is_talk else set()
    prompt = [_row(message, message.seq in talk, watch) for message in timeline.sent(moment)]
    users = [n for n, message in enumerate(timeline.sent(moment)) if message.kind == "user"] or [0]
    # From the back, so that the places found above stay true.
    for kind in (kind for kind in ("recalled", "summary", "profile") if kind in blocks):
        lines, tokens = blocks[kind]
        text = "\n".join(excerpt(line, _LONGEST) for line in lines)
        prompt.insert(users[-1] if kind == "recalled" else users[0], Row(kind, text, tokens=tokens))
    return Scene(
        tuple(history),
        tuple(prompt),
        excerpt(last_reply(script, timeline), 2 * _LONGEST),
        tuple(problem.code for problem in moment.problems),
        moment.step.prompt.tokens,
        moment.size,
        moment.max_tokens,
        moment.max_messages,
        bill_of(timeline, with_bars),
    )


def bill_of(timeline: Timeline, with_bars: bool) -> Bill:
    layouts, counter = Layouts(timeline.past.messages), make_counter(timeline.past.state.counter)
    steps = [step for step in timeline.past.steps if not step.too_large]
    cached = [round(each.cached) for each in cache_usage(layouts, steps, TARIFF.rules(1), counter)]
    bars = (Bar(x.turn, x.prompt.tokens, count) for x, count in zip(steps, cached, strict=True))
    tokens = timeline.input_tokens
    cost, uncached = (_CONVERSATIONS * TARIFF.dollars(Usage(tokens, n)) for n in (sum(cached), 0))
    return Bill(tokens, sum(cached), cost, uncached, tuple(bars) if with_bars else ())


def status_of(timeline: Timeline, moment: Moment, seq: int) -> MessageStatus:
    """Tell whether a message is in a step's prompt, or else when it left and what has it now."""
    if covers(moment.spans, seq):
        return MessageStatus("sent")
    evictions = (e for e in timeline.past.evictions if e.after_seq < moment.step.seq)
    last = max((e for e in evictions if e.seq == seq), key=lambda e: e.after_seq, default=None)
    state = "left" if last else "not_sent"
    if any(hit.seq == seq for hit in moment.step.prompt.recalled):
        state = "was_recalled"
    elif seq in timeline.quoted(moment):
        state = "in_summary"
    if last is None:
        return MessageStatus(state)
    newest = timeline.past.messages[last.after_seq]
    return MessageStatus(state, last.turn, newest.kind == "assistant" and not makes_calls(newest))


def _in_order(script: LaneScript, played: Playback) -> Iterator[Row | tuple[str, Message, bool]]:
    """Yield each event as a row, and each message as (conversation, message, is filler)."""
    turns, done, current = iter(played.turns), dict[str, int](), None
    for action, name, _ in script.moves:
        if type(action) in _EVENTS:
            yield Row("event", _EVENTS[type(action)])
            current = None  # Below the event's rule, say again whose conversation it is.
        if not isinstance(action, Say | Filler | System):
            continue
        if name != current and len(played.timelines) > 1:
            yield Row("conversation", name)
        messages, current = played.timelines[name].past.messages, name
        if name not in done:
            done[name] = int(script.system is not None)
            yield from ((name, message, False) for message in messages[: done[name]])
        start, is_talk = done[name], isinstance(action, Filler)
        if isinstance(action, Say):
            done[name] = next(turns).seqs.stop
        else:
            done[name] += 2 * action.turns if isinstance(action, Filler) else 1
        yield from ((name, message, is_talk) for message in messages[start : done[name]])


def _row(message: Message, is_talk: bool, watch: Sequence[str]) -> Row:
    text = readable(message)
    # Of a pasted text, or a padded one, the line that introduces it says enough.
    start, _, rest = text.strip().partition("\n\n")
    return Row(
        "talk" if is_talk else "call" if makes_calls(message) else message.kind,
        excerpt(start, _LONGEST) + (" …" if rest else ""),
        tokens=message.tokens,
        is_cut=bool(rest) or len(start) > _LONGEST,
        is_watched=not is_talk and any(holds(text, each) for each in watch),
        opens=message.turn if message.kind == "user" else None,
    )
