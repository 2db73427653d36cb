"""Small invented runs of a coding agent, in both shapes."""

import json

from tests.talk import assistant, call, result, system, user

TASK = "Make the totals on an invoice add up, and leave the public interface alone."


def tool_run(*rounds, task=TASK):
    """Make a run of one turn. Each round is a call's arguments, or its command, and the result."""
    messages = [system(), user(task)]
    for number, (action, output) in enumerate(rounds):
        arguments = json.dumps(action if isinstance(action, dict) else {"command": action})
        messages += call(f"c{number}", arguments=arguments), result(f"c{number}", output)
    return [*messages, assistant("Done.")]


def command_run(*rounds, task=TASK, reply="Next.\n\n```bash\n{}\n```", answer="<out>\n{}\n</out>"):
    """Make a run in which each command's output comes back as a user message."""
    messages = [system(), user(task)]
    for command, output in rounds:
        messages += assistant(reply.format(command)), user(answer.format(output))
    return [*messages, assistant("Done.")]


def chores(count):
    """Make rounds in which each command uses a path from the output of three rounds before."""
    names = [f"shop/{a}{b}.py" for a in "abcdef" for b in "abcdefghij"]
    commands = ["ls"] * 3 + [f"cat {name}" for name in names]
    return [(commands[n], f"{names[n]}\n{'pass ' * 20}") for n in range(count)]


_SETUP = "This is the Gemini CLI. We are setting up the context for our chat.\nIt is Monday."
_CLEAR = [
    user("<local-command-caveat>Caveat: The messages below were generated.</local-command-caveat>"),
    user("<command-name>/clear</command-name>\n<command-args></command-args>"),
    user("<local-command-stdout></local-command-stdout>"),
]
OPENINGS = {
    "codex": [
        user("# AGENTS.md instructions for /p\n\n<INSTRUCTIONS>\nUse tabs.\n</INSTRUCTIONS>"),
        user("<environment_context>\n<cwd>/p</cwd>\n</environment_context>"),
        user(TASK),
    ],
    "codex with a skill": [user(TASK), user("<skill>\n<name>deploy</name>\nBuild first.</skill>")],
    "claude code": [*_CLEAR, user(TASK)],
    "a reminder": [user(TASK), user("<system-reminder>The list is empty.</system-reminder>")],
    "gemini": [user(f"<session_context>\n{_SETUP}\n</session_context>"), user(TASK)],
    "early gemini": [user(_SETUP), assistant("Got it. Thanks for the context!"), user(TASK)],
    "a stray command": [user("/mode"), user(TASK)],
    "a stopped reply": [user("/mode"), assistant(""), user(TASK)],
    "an unknown harness": [user("Workspace: /p, on the branch main, with 14 files."), user(TASK)],
}
"""All that comes before an agent's first action, as several harnesses send it."""
