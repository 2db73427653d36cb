"""Agents that shorten and drop their old messages, whose true history is known."""

import random
from itertools import zip_longest

import pytest

from memory_core import fit
from memory_core.calls import Altered
from memory_core.transcripts.call_logs.rebuild.shortening import Copy, MarkedText
from tests.talk import assistant, system, user
from tests.transcripts.call_logs.logs import only, prompts, read, row, timed

S = system("You fix bugs. Answer with one command.")
TASK = user("Make the tests of the parser pass, and change nothing else.")


def run(seed, rounds=9):
    """Every run has the same task, and the same template round its commands and their output."""
    rng = random.Random(seed)

    def lines(verb):
        count = rng.randint(4, 12)
        return "\n".join(f"{verb} src/part_{rng.randrange(10**6)}.py" for _ in range(count))

    messages = [S, TASK]
    for _ in range(rounds):
        messages.append(assistant(f"THOUGHT: Look further.\n```bash\n{lines('cat')}\n```"))
        messages.append(user(f"<returncode>0</returncode>\n<output>\n{lines('read')}\n</output>"))
    return messages[:-1]


def by_policy(spec):
    def send(messages):
        prompt = fit(messages, spec, too_large="send")
        return prompt.messages, list(prompt.kept)

    return send


def by_application(shorten, roles=("user", "assistant"), whole=1):
    """Shorten all but the task and the `whole` newest messages, and drop the oldest in batches."""

    def send(messages):
        size = len(messages)
        kept = [seq for seq in range(size) if seq < 2 or seq >= (size - 6) // 4 * 4]
        old = {seq for seq in kept if 1 < seq < size - whole and messages[seq]["role"] in roles}
        return [
            messages[seq] | ({"content": shorten(messages[seq]["content"])} if seq in old else {})
            for seq in kept
        ], kept

    return send


def elided(text):
    return f"Old environment output: ({len(text.splitlines())} lines omitted)"


SENDERS = {
    "ranked": by_policy("ranked:max_tokens=900,evict_to=0.6"),
    "counted mask": by_application(elided, ["user"]),
    "bare mask": by_application(lambda _: "[elided]", whole=3),
    "mask in unknown words": by_application(lambda _: "Nothing to see here.", ["user"]),
    "start": by_application(lambda text: text[:66]),
    "end": by_application(lambda text: text[-66:]),
    "ends": by_application(lambda text: f"{text[:55]} <schnipp> {text[-30:]}"),
}


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("sender", SENDERS)
def test_interleaved_runs_come_back_whole_with_their_copies_as_rewrites(sender, with_ids):
    runs = [run(seed) for seed in range(3)]
    sent = [[SENDERS[sender](each[:seq]) for seq in range(2, len(each), 2)] for each in runs]
    logs = [
        [
            row(prompt, reply, f"run {number}" if with_ids else None)
            for (prompt, _), reply in zip(sent[number], messages[2::2], strict=True)
        ]
        for number, messages in enumerate(runs)
    ]
    transcripts, _ = read(timed([each for rows in zip_longest(*logs) for each in rows]))
    assert [each.messages for each in transcripts] == runs
    for transcript, calls in zip(transcripts, sent, strict=True):
        assert prompts(transcript) == [prompt for prompt, _ in calls]
        seqs = [[getattr(x, "seq", x) for x in call.sent] for call in transcript.calls]
        assert seqs == [kept for _, kept in calls]
        altered = [x for call in transcript.calls for x in call.sent if isinstance(x, Altered)]
        assert {each.kind for each in altered} == {"rewritten"}


def rows_of(messages, session=None):
    return [row(messages[:seq], messages[seq], session) for seq in range(2, len(messages), 2)]


def test_a_prompt_that_drops_many_of_the_last_replies_goes_on_without_a_session():
    messages = run(0)
    thinned = [S, TASK, *messages[4:6], user("Go on.")]
    (transcript,), _ = read(timed([*rows_of(messages), row(thinned, "Done.", None)]))
    assert transcript.messages == [*messages, user("Go on."), assistant("Done.")]


def test_output_after_the_first_reply_alone_is_no_edit():
    *messages, output, reply = run(0)
    thinned = row([*messages[:3], output], reply, None)
    (transcript,), _ = read(timed([*rows_of(messages), thinned]))
    assert transcript.messages == [*messages, output, reply]


def test_a_pinned_start_goes_on_though_every_later_reply_is_dropped():
    messages = run(0)
    asked = [user(f"Question {number}") for number in range(8)]
    replies = messages[4::2]
    rows = [row([*messages[:3], x], reply, None) for x, reply in zip(asked, replies, strict=True)]
    (transcript,), _ = read(timed([row(messages[:2], messages[2], None), *rows]))
    assert len(transcript.calls) == 9


def test_an_edit_far_back_is_still_another_conversation_without_a_session():
    messages = run(0)
    edited = row([*messages[:3], user("Try the lexer first.")], "I will.", None)
    transcripts, _ = read(timed([*rows_of(messages), edited]))
    assert [len(each.messages) for each in transcripts] == [len(messages), 5]


def test_a_question_that_its_user_cut_down_and_sent_again_is_a_new_message():
    messages = run(0, 3)
    shorter = user(messages[5]["content"][:60])
    transcript = only(*rows_of(messages, "s"), row([*messages[:5], shorter], "I see."))
    assert transcript.messages == [*messages, shorter, assistant("I see.")]


def test_chats_that_share_some_examples_stay_apart():
    examples = run(0, 3)[1:]
    first = row([S, *examples, user("Fix the lexer.")], "Fixed the lexer.", None)
    second = row([S, *examples[2:], user("Fix the printer.")], "Fixed the printer.", None)
    assert len(read(timed([first, second]))[0]) == 2


WHOLE = "The first line of all.\nThe second line.\nThe third line.\nThe last line of all."


@pytest.mark.parametrize(
    ("text", "copy"),
    [
        ("The first line of all.\n[... 2 lines omitted]\nThe last line of all.", Copy(43, True)),
        ("The first line of all.\n[... 7 lines omitted]\nThe last line of all.", Copy(43)),
        ("[... 1 line omitted]\nThe second line.\n[... 2 lines omitted]", Copy(16, True)),
        ("Old environment output: (4 lines omitted)", Copy(0, True)),
        ("The first line of all.\n3 lines were truncated", Copy(22, True)),
        ("The first…", Copy(9)),
        ("The third line.\n[... 2 lines omitted]\nThe second line.", None),
        ("The first line of all.\nA new line.\nThe last line of all.", None),
        ("I removed it.", None),
    ],
)
def test_what_counts_as_a_shortened_copy(text, copy):
    assert MarkedText(text).copy_of(WHOLE) == copy
