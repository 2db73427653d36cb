"""In a long conversation a watched call only appends, and the result is still that of an import."""

import json
import random
from unittest.mock import Mock

import pytest

from memory_core.hosting.watching import recording
from tests.http.test_recording import Recorder, told
from tests.talk import assistant, call, result, system, user
from tests.transcripts.call_logs.logs import past, read, row, timed
from tests.transcripts.call_logs.test_generated import (
    ANYTHING,
    SPECS,
    conversation,
    rows_of,
    run_by_engine,
)

WORDS = ["order", "train", "blue", "garden", "meeting", "hotel", "ticket", "invoice"]


def prose(seed):
    return " ".join(random.Random(seed).choices(WORDS, k=12)) + f" ref {seed}."


def application(turns, opening=lambda turn: [], asking=lambda text, turn: [user(text)], kept=dict):
    """Log a chat with a window of ten messages. `kept` makes a reply's form in later prompts."""
    history = []
    for turn in range(turns):
        text = f"Note {turn}: {prose(turn)}" + ("" if turn % 7 else " ")
        reply = assistant(f"Answer {turn}.") | {"reasoning_content": f"Thinking {turn}."}
        yield row([*opening(turn), *history[-10:], *asking(text, turn)], reply)
        history += [user(text), kept(reply)]


def agent(steps):
    """Log one task's tool loop, through a framework that writes the arguments again."""
    rounds = []
    for step in range(steps):
        spelled = [json.dumps({"n": step}, separators=each) for each in ((",", ":"), None)]
        yield row([user("Tidy up."), *rounds[-10:]], call(f"c{step}", arguments=spelled[0]))
        rounds += [call(f"c{step}", arguments=spelled[1]), result(f"c{step}", prose(step))]


def with_summariser(turns):
    for turn, each in enumerate(
        application(turns, lambda n: [system(f"Help.\n\nSummary: {prose(-n)}")])
    ):
        side = row([system("Summarise this chat."), user(f"So far, {turn}")], prose(-turn))
        side["response"]["usage"] = {"prompt_tokens": 50, "completion_tokens": 9}
        yield from [side, each] if turn else [each]


def thinking_dropped(reply):
    return {"role": "assistant", "content": reply["content"], "refusal": None}


APPLICATIONS = {
    "plain": application,
    "context before": lambda n: application(n, asking=lambda x, at: [user(f"{prose(-at)}\n\n{x}")]),
    "context after": lambda n: application(n, asking=lambda x, at: [user(f"{x}\n\n{prose(-at)}")]),
    "template": lambda n: application(
        n, asking=lambda x, at: [user(f"Context:\n{prose(-at)}\n\nQuestion: {x}")]
    ),
    "context apart": lambda n: application(n, asking=lambda x, at: [user(prose(-at)), user(x)]),
    "clock": lambda n: application(n, lambda at: [system(f"Be brief.\nTime: 10:{at:02}")]),
    "personas": lambda n: application(n, lambda at: [system(f"Be {prose(at // 15)}")]),
    "restless": lambda n: application(n, lambda at: [system(prose(-at))]),
    "other fields": lambda n: application(n, kept=thinking_dropped),
    "agent": agent,
    "summariser": with_summariser,
}


def stored(recorder):
    chats = recorder.memory.conversations()[::-1]
    return [told(chat.steps(), chat.evictions(), chat.history()) for chat in chats]


def imported(rows):
    return [told(p.steps, p.evictions, p.messages) for p in map(past, read(timed(rows))[0])]


@pytest.mark.parametrize("name", APPLICATIONS)
def test_a_late_call_neither_converts_nor_rewrites_its_conversation(name, monkeypatch):
    recorder, rows = Recorder(), list(APPLICATIONS[name](80))
    for each in rows[: len(rows) // 2]:
        assert recorder.take(each)
    monkeypatch.setattr(
        recording, "TranscriptBuilder", convert := Mock(wraps=recording.TranscriptBuilder)
    )
    for each in rows[len(rows) // 2 :]:
        assert recorder.take(each)
    assert convert.call_count == 0
    [(prompts, _, messages)], [(sent, _, history)] = stored(recorder), imported(rows)
    assert prompts == sent
    # Only the next call would show the last turn's forms.
    assert (len(messages), messages[:-2]) == (len(history), history[:-2])


@pytest.mark.parametrize("name", APPLICATIONS)
def test_a_long_conversation_goes_on_after_a_restart(name):
    recorder, rows = Recorder(), list(APPLICATIONS[name](45))
    recorder.take(*rows[:-4])
    recorder.restart()
    recorder.take(*rows[-4:])
    [(prompts, _, messages)], [(sent, _, history)] = stored(recorder), imported(rows)
    assert (prompts, messages[:-2]) == (sent, history[:-2])


def test_a_wrong_forecast_is_corrected_by_the_next_call():
    def asking(text, turn):
        return [user(text if turn == 38 else f"{prose(-turn)}\n\n{text}")]

    rows = list(application(41, asking=asking))
    question = user("One paragraph.\n\nAnd another.")
    for each, at in zip(rows[38:], (-1, -3, -5), strict=True):
        each["request"]["messages"][at] = question
    recorder = Recorder()
    for each in rows:
        recorder.take(each)
    assert stored(recorder) == imported(rows)
    assert question["content"] in recorder.texts()[0]


@pytest.mark.parametrize("spec", SPECS)
def test_a_long_recording_of_our_engine_equals_the_import(spec):
    messages = conversation(random.Random(spec), 50)
    recorder, rows = Recorder(), rows_of(messages, run_by_engine(spec, messages)[0])
    for each in rows:
        assert recorder.take(each)
    assert stored(recorder) == imported(rows)


def test_a_summarisers_tokens_count_in_the_next_step():
    recorder = Recorder()
    for each in with_summariser(40):
        recorder.take(each)
    [chat] = recorder.memory.conversations()
    tokens = [step.report.get("summariser_input_tokens") for step in chat.steps()]
    assert tokens == [None, *[50] * 39]


@pytest.mark.parametrize("session", ["s", None])
def test_senseless_calls_are_each_a_step_with_its_prompt_or_counted(session, caplog):
    rng = random.Random(1)
    for _ in range(6):
        recorder, rows, prompt = Recorder(), [], []
        for number in range(60):
            while prompt and rng.random() < 0.6:
                prompt.pop(rng.randrange(len(prompt)))
            prompt.append(rng.choice([m for m in ANYTHING if m["role"] != "assistant"]))
            reply = rng.choice([m for m in ANYTHING if m["role"] == "assistant"])
            rows.append(row([*prompt], reply, session))
            rows[-1]["request"]["model"] = str(number)
            prompt += [reply] * (rng.random() < 0.85)
            assert recorder.take(rows[-1])
        steps = [x for chat in recorder.memory.conversations() for x in chat.steps() if x.observed]
        sent = [rows[int(step.report["model"])]["request"]["messages"] for step in steps]
        assert [step.prompt.messages for step in steps] == sent
        assert recorder.watches.all()[0].recorded == len(steps)
    assert not caplog.records
