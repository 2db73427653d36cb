"""Sorting calls, one at a time, into conversations."""

from collections import deque
from collections.abc import Iterator

from memory_core.transcripts.call_logs.alignment import last_replies
from memory_core.transcripts.call_logs.call import Call, Said, leading_systems
from memory_core.transcripts.call_logs.side_calls import SIDE_CALLS, Sorted, Sorter
from memory_core.transcripts.call_logs.thread import Thread
from memory_core.transcripts.call_logs.to_transcript import told
from memory_core.transcripts.call_logs.wording import (
    instructions_of,
    is_chore,
    same_instructions,
    without_blocks,
)
from memory_core.transcripts.notes import Notes
from memory_core.transcripts.transcript import Transcript

# How many threads that end alike are weighed. It keeps a log full of "ok"s linear.
_CANDIDATES = 16
_DISTINCTIVE = 30

_Ending = tuple[int | None, int | None]
"""A call's last message and its reply."""


class Recording:
    """Takes calls in the order in which they were made, all from one `Pool`.

    A later call can correct what earlier ones seemed to say. Either call `transcripts` after the
    last, or follow the changes with `sorted`.
    """

    def __init__(self) -> None:
        self._sessions: dict[str | None, Sorter] = {}
        self._by_ending: dict[_Ending, deque[Thread]] = {}
        self._kept_by_provider: dict[str, Call] = {}
        self._begun_elsewhere = 0
        self._size = 0

    def add(self, call: Call, thread: Thread | None = None) -> None:
        """`thread` is where it belongs, if that is known. It may be a new one."""
        self._size += 1
        call = self._completed(call._replace(number=self._size))
        if call.session not in self._sessions:
            self._sessions[call.session] = Sorter(one_session=call.session is not None)
        sorter = self._sessions[call.session]
        thread = thread or self._continued(call, sorter.threads) or Thread()
        sorter.add(thread, call)
        if call.session is None and call.prompt:
            asked, reply = _words(call.prompt[-1]), call.reply.key if call.reply else None
            for ending in ((asked, reply), (None, reply)):
                self._by_ending.setdefault(ending, deque(maxlen=_CANDIDATES)).append(thread)

    def transcripts(self, notes: Notes) -> Iterator[Transcript]:
        """Tell all conversations, once. Sessions come in the order of their first calls."""
        for session in self._sessions:
            conversations, _, left_out, summarisers, usage = self.sorted(session, notes)
            notes.left_out("summariser calls, whose tokens count in the next step", summarisers)
            notes.left_out("side calls, such as for a title", left_out[SIDE_CALLS] - summarisers)
            if session is None and len(conversations) > 1:
                notes.warn("Calls without a session id were grouped by the messages they share.")
            for number, thread in enumerate(conversations, 1):
                title = f"{session} ({number})" if session and number > 1 else session or ""
                yield told(thread, title, usage, notes)

    def sorted(self, session: str | None, notes: Notes) -> Sorted:
        """Return what has changed in the session since it was last sorted."""
        if self._begun_elsewhere:
            notes.warn(
                "Some calls go on from a previous_response_id that is not in the log, so their "
                "prompts lack the earlier messages that the provider added."
            )
        return self._sessions[session].sorted()

    def lacks_past_of(self, call: Call) -> bool:
        """Tell whether the call goes on from one that is not here, and no session says which."""
        if call.follows and call.follows != call.id:
            return call.follows not in self._kept_by_provider
        if call.session is not None or not last_replies(call.prompt):
            return False
        return _likeliest(call, self._ending_like(call)) is None

    def session_of(self, call: Call) -> str | None:
        """Its own, or that of the call which it follows."""
        before = self._kept_by_provider.get(call.follows) if call.follows else None
        return call.session or (before.session if before else None)

    def _completed(self, call: Call) -> Call:
        """The call with the messages that the provider put before those of the request."""
        before = self._kept_by_provider.get(call.follows) if call.follows else None
        if before:
            lead = leading_systems(call.prompt)
            past = (*before.prompt[leading_systems(before.prompt) :], before.reply)
            prompt = (*call.prompt[:lead], *filter(None, past), *call.prompt[lead:])
            call = call._replace(prompt=prompt, session=self.session_of(call))
        elif call.follows and call.follows != call.id:
            self._begun_elsewhere += 1
        if call.id:
            self._kept_by_provider[call.id] = call
        return call

    def _continued(self, call: Call, threads: list[Thread]) -> Thread | None:
        if call.session is None:
            return _likeliest(call, self._ending_like(call))
        recent = threads[-_CANDIDATES:]
        recent += [thread for thread in threads[:_CANDIDATES] if thread not in recent]
        if found := _likeliest(call, recent):
            return found
        instructions, chore = instructions_of(call), is_chore(call)
        for thread in sorted(recent, key=lambda thread: not thread.continued):
            last = thread.calls[-1]
            if same_instructions(instructions, instructions_of(last)) and (
                instructions or chore == is_chore(last)
            ):
                return thread
        return None

    def _ending_like(self, call: Call) -> list[Thread]:
        """Oldest first, since of two chats that begin alike the earlier is answered sooner."""
        found: dict[Thread, None] = {}
        for at in last_replies(call.prompt)[:2]:
            reply = call.prompt[at]
            asked = call.prompt[at - 1] if at and call.prompt[at - 1].kind != "system" else None
            endings: list[_Ending] = []
            if asked:
                endings += [(_words(asked), reply.key), (_words(asked), None)]
            if not asked or reply.ids or len(reply.text) > _DISTINCTIVE:
                endings.append((None, reply.key))
            for ending in endings:
                found.update(dict.fromkeys(self._by_ending.get(ending, ())))
        return list(found)


def _likeliest(call: Call, threads: list[Thread]) -> Thread | None:
    scores = [thread.likeness(call) for thread in threads]
    return threads[scores.index(max(scores))] if any(scores) else None


def _words(said: Said) -> int:
    """The end of a message, which is the same with and without context before it."""
    return hash(without_blocks(said.text).rpartition("\n")[2].rpartition(": ")[2])
