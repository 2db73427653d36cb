"""Short ways to write and run scenarios."""

from textwrap import dedent

from memory_core.scenarios.checking import check
from memory_core.scenarios.playing import PlayOptions, play
from memory_core.scenarios.reading import read_scenarios

EXAMPLE = """\
name: Keeps the order number
policy: window:max_tokens=300      # or a list: it runs once for each
system: You are a support agent.   # optional
steps:
  - user: My order number is 0048213.
    assistant: Thanks, noted.      # optional; without it the model replies
  - filler: 20                     # that many turns of unrelated talk
  - user: What is my order number?
    expect:                        # about this step
      prompt_contains: "0048213"
      prompt_lacks: password
      reply_contains: "0048213"
      reply_lacks: sorry
      max_tokens: 300
      valid: true
"""
OBSERVABLE = EXAMPLE.replace("      prompt_lacks: password\n", "")
"""Nobody says the password, so no recording can show that it is kept out."""
ASK = "- user: What is my code?\n  expect:\n    prompt_contains: QX4471\n"


def scenario(text):
    [only] = read_scenarios(dedent(text), "s.yaml")
    return only


def steps(text, head=""):
    """`text` is the list under `steps:`, and `head` what comes before that."""
    return scenario(f"{head}\nsteps:\n{dedent(text)}")


def checked(text, policy="keep-all", head="", **means):
    return check(steps(text, head), policy, PlayOptions(**means))


def history(text, policy="keep-all", conversation="main", head=""):
    timeline = play(steps(dedent(text) + ASK, head), policy).timelines[conversation]
    return [message.to_openai() for message in timeline.past.messages]


def causes(result):
    return [each.cause for each in result.failures]
