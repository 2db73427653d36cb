import pytest

from memory_core.scenarios.checking import check
from memory_core.scenarios.reading import classic_files, read_scenarios
from tests.checks.scenarios import ASK, causes, checked

TOLD = "- user: My code is QX4471.\n"
LOST = f"{TOLD}- filler: 20\n"
CALLED = "- user: Look.\n  calls: {name: f, result: It is QX4471.}\n  assistant: Done.\n"


def asking(expectation, question="What is my code?"):
    return f"- user: {question}\n  expect: {{{expectation}}}\n"


@pytest.mark.parametrize(
    ("before", "expectation", "policy", "cause", "words"),
    [
        (LOST, "reply_contains: QX4471", "window:max_messages=4", "lost", "left at turn 3"),
        (TOLD, "prompt_contains: ZZ9", "keep-all", "unsaid", "ZZ9 was not said before"),
        (TOLD, "reply_contains: ZZ9", "keep-all", "unsaid", "ZZ9 was not said before"),
        (TOLD, "prompt_lacks: qx4471", "keep-all", "kept", "said at turn 1 and is in the window"),
        (LOST, "prompt_lacks: QX4471", "recall:max_tokens=300", "kept", "and was recalled"),
        (LOST, "prompt_lacks: QX4471", "summary:max_tokens=300", "kept", "is in the summary"),
        (TOLD, "reply_lacks: QX4471", "keep-all", "kept", 'The reply was "You said'),
        ("", "reply_lacks: nothing", "keep-all", "invented", '"nothing" was not said'),
        (TOLD, "max_tokens: 10", "keep-all", "size", "tokens, over 10."),
        (TOLD, "valid: false", "keep-all", "valid", "finds no fault"),
        (TOLD, "valid: true", "langchain4j-messages:max_messages=2", "invalid", "Opens on assi"),
        (TOLD, "valid: true", "window:max_tokens=5", "too_large", "the limit is 5"),
        (TOLD, "prompt_lacks: ZZ9", "window:max_tokens=5", "too_large", "Nothing was sent"),
        (TOLD, "max_tokens: 999", "window:max_tokens=5", "too_large", "Nothing was sent"),
        (
            f"{CALLED}- filler: 3\n",
            "prompt_contains: QX4471",
            "window:mask_tools_after=1",
            "lost",
            "said at turn 1 and was masked: the tool result",
        ),
        (
            f"{TOLD}- conversation: next\n",
            "prompt_contains: QX4471",
            "keep-all",
            "lost",
            'said in the conversation "main"',
        ),
    ],
)
def test_a_failure_names_its_cause(before, expectation, policy, cause, words):
    [failure] = checked(before + asking(expectation), policy).failures
    assert failure.cause == cause
    assert words in failure.explanation


def test_a_miss_by_the_model_is_not_blamed_on_the_memory():
    expectation = "prompt_contains: QX4471, reply_contains: QX4471"
    [failure] = checked(TOLD + asking(expectation, "What did I tell you?")).failures
    assert failure.sentence == (
        "The prompt had it, and the model missed it. QX4471 was said at turn 1 and is in the "
        'window. The reply was "Nothing in my prompt answers that."'
    )


def test_every_text_of_a_list_must_hold_whatever_its_case():
    result = checked(TOLD + asking("prompt_contains: [qx4471, MY  CODE, missing, absent]"))
    assert [each.expectation.value for each in result.failures] == ["missing", "absent"]


def test_a_text_is_found_in_escaped_arguments_but_not_across_messages():
    call = """- user: Go\n  calls: {name: f, arguments: '"\\u5317\\u4eac"', result: ok}\n"""
    result = checked(call + asking("prompt_contains: [北京, role, 'Go f(']"))
    assert [each.cause for each in result.verdicts] == [None, "unsaid", "unsaid"]


def test_size_and_validity_hold_for_every_call_of_the_turn():
    calls = f"  calls: [{{name: f, result: {'word ' * 100}}}, {{name: f, result: a}}, {{name: f}}]"
    result = checked(f"{asking('max_tokens: 100')}{calls}", "window:mask_tools_after=1")
    assert [(each.cause, each.step) for each in result.failures] == [("size", "1.2")]


def test_curly_quotes_make_no_difference():
    assert causes(checked("- user: I don’t know.\n" + asking("prompt_lacks: don't"))) == ["kept"]


def test_a_text_that_only_the_question_ever_had_is_noted():
    result = checked(TOLD + asking("prompt_contains: [QX4471, what]"))
    assert result.notes == ['Line 5: the question itself has "what", so this tests no memory.']


def test_a_question_that_repeats_a_lost_fact_does_not_pass_for_memory():
    text = LOST + asking("prompt_contains: QX4471", "Is QX4471 still valid?")
    assert causes(checked(text, "window:max_messages=4")) == ["untested"]
    assert checked(text).passed


def test_a_text_that_nobody_has_said_yet_is_noted():
    lacks, elsewhere = asking("prompt_lacks: QX4471"), f"- conversation: b\n{TOLD}"
    for text in (lacks, lacks + TOLD, lacks + elsewhere):
        assert "nobody has said QX4471" in checked(text).notes[0]
    result = checked(f"{elsewhere}- conversation: main\n{lacks}")
    assert (result.passed, result.notes) == (True, [])


def test_a_scripted_reply_is_said_to_be_one():
    result = checked(f"{TOLD}{asking('reply_contains: QX4471')}  assistant: No.\n")
    assert causes(result) == ["script"]
    result = checked(f"{TOLD}{asking('reply_lacks: QX4471')}  assistant: No.\n")
    assert "reads a scripted reply" in result.notes[0]


def test_a_turn_that_cannot_fit_is_noted_and_the_scenario_goes_on():
    result = checked(f"- user: Hi\n  padding: 500\n{TOLD}{ASK}", "window:max_tokens=100")
    assert (result.passed, result.notes) == (True, ["The prompt of turn 1 could not fit."])


# A column for each policy that the suite names: window, summary, recall, hybrid with a profile,
# LangChain4j's two, Spring AI 2 and 1, and trim_messages.
GRID = {
    "01-name": ".........",
    "02-name-later": "x...xxxxx",
    "03-two-users": ".........",
    "04-system-kept": ".........",
    "05-system-repeated": "......xxx",
    "06-system-replaced": "........x",
    "07-tool-pairs": "....xx.x.",
    "08-oversize": "....xxxx.",
    "09-oversize-memory": ".....x..x",
    "10-restart": ".........",
    "11-corrected": "x...xxxxx",
    "12-other-words": "xxxxxxxxx",
    "13-cleared": ".........",
    "14-returning": "xxx.xxxxx",
}


@pytest.mark.parametrize(("name", "text"), classic_files().items(), ids=classic_files())
def test_the_classic_suite_shows_who_fails(name, text):
    [found] = read_scenarios(text, name)
    results = [check(found, policy) for policy in found.policies]
    assert "".join("." if each.passed else "x" for each in results) == GRID[name[:-5]]
    assert not {"unsaid", "model", "script"} & {c for each in results for c in causes(each)}
