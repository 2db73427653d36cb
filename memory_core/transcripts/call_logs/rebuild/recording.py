"""Group calls, one at a time, into the threads whose conversations they continue."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

from memory_core.transcripts.base import Notes, Transcript, with_own_notes
from memory_core.transcripts.call_logs.call import Call, LoggedMessage, prompt_hash
from memory_core.transcripts.call_logs.rebuild.alignment import last_replies
from memory_core.transcripts.call_logs.rebuild.heuristics import (
    instructions_of,
    is_side_task,
    same_instructions,
    without_blocks,
)
from memory_core.transcripts.call_logs.rebuild.originals import evidence_of_sequel
from memory_core.transcripts.call_logs.rebuild.side_calls import (
    SIDE_CALLS,
    SessionChanges,
    SessionClassifier,
)
from memory_core.transcripts.call_logs.rebuild.thread import Thread
from memory_core.transcripts.call_logs.rebuild.to_transcript import to_transcript

# How many threads that end alike are weighed. It keeps a log full of "ok"s linear.
_CANDIDATES = 16
_DISTINCTIVE_LENGTH = 30
# So much of a reply's start is likely to outlast a cut.
_OPENING = 40

_Ending = tuple[int | None, int | None]
"""A call's last message and its reply."""


class Recording:
    """The calls of one log or proxy, grouped by session and then into threads.

    Add calls in the order in which they were made, all with one pool. A later call can correct
    what earlier ones seemed to say. Either call `transcripts` after the last call, or follow the
    changes as they come with `classify`.
    """

    def __init__(self) -> None:
        self._sessions: dict[str | None, SessionClassifier] = {}
        self._by_ending: dict[_Ending, deque[Thread]] = {}
        self._by_clue: dict[int | None, dict[Thread, None]] = {}
        """The newest threads without a session, by what may outlast shortening; None has any."""
        self._by_prompt: dict[tuple[str, int], Thread] = {}
        """The threads of calls without a session, by their trace and their prompt's hash."""
        self._kept_by_provider: dict[str, Call] = {}
        self._lacks_some_past = False
        self._size = 0

    def add(self, call: Call, thread: Thread | None = None) -> None:
        """Add a call to `thread`, which may be new, or else to the thread that it continues."""
        self._size += 1
        call = self._completed(call._replace(number=self._size))
        if call.session not in self._sessions:
            self._sessions[call.session] = SessionClassifier(one_session=call.session is not None)
        classifier = self._sessions[call.session]
        thread = thread or self._continued(call, classifier.threads) or Thread()
        classifier.add(thread, call)
        if call.session is None and call.trace:
            self._by_prompt[call.trace, prompt_hash(call.prompt)] = thread
        if call.session is None and call.prompt:
            asked, reply = _ending_hash(call.prompt[-1]), call.reply.key if call.reply else None
            for ending in ((asked, reply), (None, reply)):
                self._by_ending.setdefault(ending, deque(maxlen=_CANDIDATES)).append(thread)
            for clue in (None, *_clues([*call.dialogue[:1], call.prompt[-1], call.reply])):
                threads = self._by_clue.setdefault(clue, {})
                threads[thread] = threads.pop(thread, None)
                if len(threads) > _CANDIDATES:
                    del threads[next(iter(threads))]

    def transcripts(self, notes: Notes) -> Iterator[Transcript]:
        """Yield every conversation, in the order of their sessions' first calls. Call it once."""
        for session in self._sessions:
            conversations, _, left_out, summarisers, usage = self.classify(session, notes)
            notes.left_out("summariser calls, whose tokens count in the next step", summarisers)
            notes.left_out("side calls, such as for a title", left_out[SIDE_CALLS] - summarisers)
            if session is None and len(conversations) > 1:
                notes.warn("Calls without a session id were grouped by the messages they share.")
            for number, thread in enumerate(conversations, 1):
                title = f"{session} ({number})" if session and number > 1 else session or ""
                yield with_own_notes(partial(to_transcript, thread, title, usage))

    def classify(self, session: str | None, notes: Notes) -> SessionChanges:
        """Classify a session's calls, and return what has changed since the last time."""
        if self._lacks_some_past:
            notes.warn(
                "Some calls go on from a previous_response_id that is not in the log, so their "
                "prompts lack the earlier messages that the provider added."
            )
        return self._sessions[session].classify()

    def lacks_past_of(self, call: Call) -> bool:
        """Tell whether the call goes on from one that is not here, and no session says which."""
        if call.follows and call.follows != call.id:
            return call.follows not in self._kept_by_provider
        if call.session is not None or not last_replies(call.prompt):
            return False
        return self._sharing_messages(call) is None

    def session_of(self, call: Call) -> str | None:
        """Return a call's session, or else that of the call which it follows."""
        before = self._kept_by_provider.get(call.follows) if call.follows else None
        return call.session or (before.session if before else None)

    def _completed(self, call: Call) -> Call:
        """Add to a call's prompt the earlier messages that the provider put before it."""
        before = self._kept_by_provider.get(call.follows) if call.follows else None
        if before:
            past = (*before.dialogue, before.reply)
            prompt = (*call.prompt[: call.system_count], *filter(None, past), *call.dialogue)
            call = call._replace(prompt=prompt, session=self.session_of(call))
        elif call.follows and call.follows != call.id:
            self._lacks_some_past = True
        if call.id:
            self._kept_by_provider[call.id] = call
        return call

    def _continued(self, call: Call, threads: list[Thread]) -> Thread | None:
        if call.session is None:
            return self._sharing_messages(call) or self._in_same_run(call)
        recent = threads[-_CANDIDATES:]
        recent += [thread for thread in threads[:_CANDIDATES] if thread not in recent]
        if found := _likeliest(call, recent) or _shortened_into(call, recent):
            return found
        instructions, side_task = instructions_of(call), is_side_task(call)
        for thread in sorted(recent, key=lambda thread: not thread.continued):
            last = thread.calls[-1]
            if same_instructions(instructions, instructions_of(last)) and (
                instructions or side_task == is_side_task(last)
            ):
                return thread
        return None

    def _sharing_messages(self, call: Call) -> Thread | None:
        """Find the thread that a call without a session continues, even if its end is shortened."""
        found, prompt = _likeliest(call, self._ending_like(call)), call.dialogue
        replies = last_replies(prompt)
        if not replies or (found and found.history.has(prompt[0])):
            return found
        clues = _clues([prompt[0], *prompt[: replies[0] + 1][-_CANDIDATES:]])
        threads = [x for clue in (*clues, None) for x in self._by_clue.get(clue, ())]
        if found and not any(x.history.has(prompt[0]) for x in threads):
            return found
        candidates = list(dict.fromkeys(threads))[: 2 * _CANDIDATES]
        return _shortened_into(call, candidates) or found

    def _in_same_run(self, call: Call) -> Thread | None:
        """Find the thread of a prompt that this one adds to, though the reply was reworded."""
        if not call.trace:
            return None
        starts = (prompt_hash(call.prompt[:at]) for at in last_replies(call.prompt)[:2])
        return next(filter(None, (self._by_prompt.get((call.trace, x)) for x in starts)), None)

    def _ending_like(self, call: Call) -> list[Thread]:
        """Return the threads that end with one of the prompt's last replies.

        The oldest comes first, since of two chats that begin alike the earlier is answered sooner.
        """
        found: dict[Thread, None] = {}
        for at in last_replies(call.prompt)[:2]:
            reply = call.prompt[at]
            asked = call.prompt[at - 1] if at and call.prompt[at - 1].kind != "system" else None
            endings: list[_Ending] = []
            if asked:
                endings += [(_ending_hash(asked), reply.key), (_ending_hash(asked), None)]
            if not asked or reply.ids or len(reply.text) > _DISTINCTIVE_LENGTH:
                endings.append((None, reply.key))
            for ending in endings:
                found.update(dict.fromkeys(self._by_ending.get(ending, ())))
        return list(found)


def _likeliest(call: Call, threads: list[Thread]) -> Thread | None:
    scores = [thread.continuation_score(call) for thread in threads]
    return threads[scores.index(max(scores))] if any(scores) else None


def _shortened_into(call: Call, threads: list[Thread]) -> Thread | None:
    """Return the thread whose window, shortened or thinned out, is most likely this prompt."""
    weights = [evidence_of_sequel(call.dialogue, thread.steps) for thread in threads]
    return threads[weights.index(max(weights))] if any(weights) else None


def _clues(messages: Iterable[LoggedMessage | None]) -> list[int]:
    """Hash messages for an index. A reply is known by its opening, which is seldom a template's."""
    return [hash(x.text[:_OPENING]) if x.kind == "assistant" else x.key for x in messages if x]


def _ending_hash(message: LoggedMessage) -> int:
    """Hash the end of a message, which is the same with and without context before it."""
    return hash(without_blocks(message.text).rpartition("\n")[2].rpartition(": ")[2])
