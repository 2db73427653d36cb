from dataclasses import replace

import pytest

from memory_core.scenarios.reading import read_scenarios
from memory_core.scenarios.writing import transcript_files, with_policies, with_transcripts
from tests.checks.scenarios import ASK, EXAMPLE

POLICIES = ("window:max_tokens=300,max_messages=4", "keep-all")
STEPS = f"steps:\n{ASK}"
FLOW = "steps: [{user: Hi, expect: {valid: true}}]"


@pytest.mark.parametrize(
    "text",
    [
        EXAMPLE,
        EXAMPLE.replace("\n", "\r\n"),
        STEPS,
        f"\ufeffname: 记住 🎂\npolicy: keep-all\n{STEPS}",
        f"policy:\n- keep-all\n- window:max_tokens=9  # small\n\n# Next\n{STEPS}",
        f"policy: >\n  keep-all\n\n{STEPS}",
        f"{STEPS}'policy': [keep-all]",
        f"  name: Indented\n  {FLOW}",
        f"{{{FLOW}}}",
        f"about: |\n  policy: none\n{STEPS}---\n---\n{EXAMPLE}",
    ],
)
def test_only_the_policies_change(text):
    def meaning(scenario):
        asked = [(each.key, each.value) for each in scenario.expectations]
        return replace(scenario, moves=len(scenario.moves), line=0), asked

    rewritten = with_policies(text, POLICIES)
    wanted = [meaning(replace(x, policies=POLICIES)) for x in read_scenarios(text, "s.yaml")]
    assert list(map(meaning, read_scenarios(rewritten, "s.yaml"))) == wanted
    assert rewritten.count("#") == text.count("#")


def test_only_the_named_transcripts_change():
    text = "steps:\n- transcript: a.json  # old\n- {transcript: b.json}\n- user: a.json\n"
    rewritten = with_transcripts(text, {"a.json": "a #2.json"})
    assert list(transcript_files(rewritten, "s.yaml")) == ["a #2.json", "b.json"]
    assert rewritten == text.replace("a.json", '"a #2.json"', 1)
