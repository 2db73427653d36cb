"""Logs of applications whose true history is known, because we ran them."""

import random

import pytest
from langchain_core.messages import convert_to_messages, convert_to_openai_messages, trim_messages

from memory_core import Memory
from memory_core.spans import each_seq
from tests.talk import assistant, call, result, system, user
from tests.transcripts.call_logs.logs import past, prompts, read, row, timed

SEEDS = range(6)
SPECS = [
    "keep-all",
    "window:max_messages=8",
    "window:max_tokens=260,evict_to=0.6",
    "window:max_messages=14,keep_first=1",
    "window:max_messages=16,mask_tools_after=1",
    "summary:max_tokens=400",
    "recall:max_tokens=400",
    "recall:max_tokens=400,placement=system",
    "hybrid:max_tokens=500",
    "langchain4j-messages:max_messages=7",
    "langchain4j-tokens:max_tokens=220",
    "spring-ai:max_messages=10",
    "spring-ai-1:max_messages=7",
]
THINGS = ("kettle", "lamp", "tent", "helmet", "printer", "jacket")


def conversation(rng, turns=16):
    """With many a "yes" and "ok", though no exchange twice in a row, which no log could show."""
    messages, last = [system("You help the customers of a shop.")], None
    for turn in range(turns):
        if turn and rng.random() < 0.08:
            messages.append(system(f"Policy {turn} applies from now on: be brief."))
        thing, order = rng.choice(THINGS), rng.randrange(10_000, 99_999)
        asked = rng.choice(["yes", "ok", f"My {thing} is order {order}.", f"Is {order} sent?"])
        answer = rng.choice(["ok", "Done.", f"The {thing} leaves with parcel {order + 1}."])
        if (asked, answer) == last or not turn:
            asked = f"And what about {order}?"
        last = asked, answer
        messages.append(user(asked))
        for round in range(rng.choice([0, 0, 0, 1, 2])):
            ids = [f"c{turn}.{round}.{n}" for n in range(rng.choice([1, 1, 2]))]
            messages.append(call(*ids, arguments=rng.choice(["{}", f'{{"order": {order}}}'])))
            messages += [result(id, rng.choice(["ok", f"{thing}: in stock, " * 4])) for id in ids]
        messages.append(assistant(answer))
    return messages


def run_by_engine(spec, messages):
    chat = Memory(policy=spec).conversation("c")
    chat.add(*messages)
    steps = chat.steps()
    return (
        [step.prompt.messages for step in steps],
        [list(each_seq(step.record.spans)) for step in steps],
    )


def run_by_langchain(flags, messages):
    theirs = convert_to_messages([{**m, "id": str(seq)} for seq, m in enumerate(messages)])
    kept = [
        trim_messages(theirs[:seq], token_counter=len, strategy="last", **flags)
        for seq, message in enumerate(messages)
        if message["role"] == "assistant"
    ]
    return (
        [convert_to_openai_messages(each) for each in kept],
        [[int(message.id) for message in each] for each in kept],
    )


def rows_of(messages, sent, session="s"):
    replies = [message for message in messages if message["role"] == "assistant"]
    return [row(prompt, reply, session) for prompt, reply in zip(sent, replies, strict=True)]


def ever_sent(messages, windows):
    """Both without the messages that no prompt held, which no log could show."""
    seen = {seq for window in windows for seq in window}
    kept = [seq for seq, m in enumerate(messages) if seq in seen or m["role"] == "assistant"]
    return [messages[seq] for seq in kept], [list(map(kept.index, each)) for each in windows]


def check(messages, sent, windows):
    messages, windows = ever_sent(messages, windows)
    (transcript,), notes = read(timed(rows_of(messages, sent)))
    snapshot = past(transcript)
    assert not notes
    assert prompts(transcript) == sent
    assert [(m["role"], m["content"] or None) for m in transcript.messages] == [
        (m["role"], m["content"]) for m in messages
    ]
    assert [list(each_seq(step.record.spans)) for step in snapshot.steps] == windows
    out = {eviction.seq for eviction in snapshot.evictions if eviction.returned_at is None}
    assert out == set(range(len(messages) - 1)) - set(windows[-1])


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_log_of_our_engine_gives_back_its_history_prompts_and_evictions(spec, seed):
    messages = conversation(random.Random(seed))
    check(messages, *run_by_engine(spec, messages))


@pytest.mark.parametrize(
    "flags",
    [
        {"max_tokens": 9, "include_system": True, "start_on": "human"},
        {"max_tokens": 6, "include_system": True},
        {"max_tokens": 5},
    ],
)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_log_of_trim_messages_gives_back_its_history_prompts_and_evictions(flags, seed):
    messages = conversation(random.Random(seed))
    check(messages, *run_by_langchain(flags, messages))


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("seed", SEEDS)
def test_interleaved_sessions_in_shuffled_rows_come_apart(with_ids, seed):
    rng = random.Random(seed)
    chats = [conversation(rng, 8) for _ in range(4)]
    queues = [
        rows_of(
            chat, run_by_engine("window:max_messages=16", chat)[0], number if with_ids else None
        )
        for number, chat in enumerate(chats)
    ]
    turns = [queue for queue in queues for _ in queue]
    rng.shuffle(turns)
    rows = timed([queue.pop(0) for queue in turns])
    rng.shuffle(rows)
    transcripts, _ = read(rows)
    assert sorted((each.messages for each in transcripts), key=str) == sorted(chats, key=str)


ANYTHING = [
    *map(system, ["A", "A\nSummary: x", "B", "", "Context:\nq"]),
    *map(user, ["yes", "", "Context:\nz\nQuestion: yes", "Summarise this", "Summary: x", "[cut]"]),
    *(assistant("ok"), assistant("fine"), call("c1"), call("c2"), result("c1"), result("c2")),
]


@pytest.mark.parametrize("session", ["s", None])
def test_however_senseless_the_log_each_step_has_the_prompt_that_was_sent(session):
    rng = random.Random(0)
    for _ in range(150):
        rows, prompt = [], []
        for number in range(8):
            if prompt and rng.random() < 0.5:
                prompt.pop(rng.randrange(len(prompt)))
            if rng.random() < 0.3:
                prompt.insert(rng.randint(0, len(prompt)), rng.choice(ANYTHING))
            prompt.append(rng.choice([m for m in ANYTHING if m["role"] != "assistant"]))
            reply = rng.choice([m for m in ANYTHING if m["role"] == "assistant"])
            rows.append(row([*prompt], reply, session, model=str(number)))
            prompt += [reply] * (rng.random() < 0.85)
        for transcript in read(timed(rows))[0]:
            sent = [rows[int(each.report["model"])]["request"] for each in transcript.calls]
            assert prompts(transcript) == [request["messages"] for request in sent]
