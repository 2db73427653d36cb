import json

import pytest

from memory_core.analysis.facts import Facts
from tests.analysis.runs import command_run, tool_run
from tests.analysis.test_facts import history, values

LINE = 'label = f"{total:.2f}\\n" + "Zürich, net"'
START = ("cat shop/main.py", "")


def facts_in(output, action, run=tool_run, **options):
    return Facts(history(*run(START, ("ls", output), (action, ""), **options)))


def test_an_edit_needs_its_path_its_function_and_the_line_that_it_replaces():
    path, line = "src/billing/invoice_utils.py", "def compute_tax_rate(order):"
    facts = facts_in(f"{path}: {line}", {"path": path, "old": line})
    assert [(need.value, need.kind) for need in facts.needed] == [
        (path, "path"),
        ("compute_tax_rate", "identifier"),
        (line, "line"),
    ]


@pytest.mark.parametrize("run", [tool_run, command_run])
@pytest.mark.parametrize(
    ("output", "action", "needed"),
    [
        ("./shop/tax.py", "cat shop/tax.py", ["shop/tax.py"]),
        ("shop/tax.py", "cat /work/shop/tax.py", ["shop/tax.py"]),
        ('File "C:\\work\\shop\\tax.py"', "cat shop/tax.py", ["shop/tax.py"]),
        ("/work/shop/tax.py", "cd /work/shop", ["/work/shop"]),
        ("tax_rules.py", "cat shop/tax_rules.py", ["tax_rules.py"]),
        ("class InvoiceLine:", "grep -r InvoiceLine", ["InvoiceLine"]),
        ("rate_2024 = 3", "grep -r rate_2024", ["rate_2024"]),
        ("commit 9f48213ab", "git show 9f48213ab", ["9f48213ab"]),
        (f"  41\t    {LINE}", f"patch <<E\n-\t{LINE}\nE", [LINE]),
        (json.dumps({"text": f"a\n\t{LINE}\nb"}), f"patch <<E\n{LINE}\nE", [LINE]),
        ("models.py", "cat shop/models.py", []),
        ("old_tax_rate = 1", "grep tax_rate", []),
        ("  1302\tpass\n  1350\tpass", "sed -n 1302,1350p; echo 1302 1302-1350", []),
        ("See the README on Markdown.", "echo the README on Markdown", []),
        ("accent: #00d7ff; #666666", "echo '#00d7ff #666666'", []),
        ("raise ValueError(x.toString(), __name__)", "grep ValueError toString __name__", []),
        ('if __name__ == "__main__":', 'cat <<E\nif __name__ == "__main__":\nE', []),
        ("ls 2> /dev/null", "pwd > /dev/null", []),
    ],
)
def test_an_action_needs_what_it_copies_and_not_what_it_meets_by_chance(
    run, output, action, needed
):
    assert values(facts_in(output, action, run)) == needed


@pytest.mark.parametrize("run", [tool_run, command_run])
def test_a_plain_value_counts_if_a_person_said_it(run):
    task = "Serve it on port 8443, and tell Klaus.\nThe Markdown fault is at line 312."
    facts = facts_in("new Markdown()", "echo 8443 312 to Klaus on Markdown", run, task=task)
    assert values(facts) == ["8443", "Klaus"]


def test_what_the_agent_coined_is_not_needed_when_output_repeats_it():
    run = tool_run(
        ("echo net_total > shop/new.py", "shop/new.py:net_total"), ("cat shop/new.py", "")
    )
    assert Facts(history(*run)).needed == []


@pytest.mark.parametrize("escapes", [0, 1, 2])
def test_a_line_and_an_identifier_stand_in_json_however_often_it_was_escaped(escapes):
    text = f"\tnet_total\n\t{LINE}\n"
    facts = facts_in(text, {"old": text})
    assert facts.holders(LINE) == facts.holders("net_total") == [5, 6]
    for _ in range(escapes):
        text = json.dumps({"old": text})
    assert facts.standing_in(f"edit({text})") == {LINE, "net_total"}
    assert facts.standing_in(text.replace("net", "gross")) == set()


@pytest.mark.parametrize(
    "unit", ["a/", "a_", "a.", "\\", "\\n", "`", "```\n", "<ab>\n", "- ", "@a"]
)
def test_long_runs_hide_no_path(unit):
    text = f"{unit * 20_000} ; shop/tax.py"
    assert "shop/tax.py" in values(facts_in(text, text))
