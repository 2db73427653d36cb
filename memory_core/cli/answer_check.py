"""`compare --model`: send the sampled steps, keep the replies, and print how they differ."""

import json
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

import typer

from memory_core.analysis.asking import Answer, Asker, Request
from memory_core.analysis.compare import answer_check as checking
from memory_core.analysis.compare.comparison import Comparison
from memory_core.cli import INTERRUPTED
from memory_core.cli.compare_output import print_paragraph
from memory_core.cli.shared import print_table, printable, progress_bar, warn
from memory_core.errors import InvalidInput, ModelError
from memory_core.locations import data_folder, write_private
from memory_core.messages import checked_message, counted
from memory_core.models.openai_model import OpenAIModel

# After so many failures in a row, the fault is the endpoint's and not one prompt's.
_MOST_FAILURES = 3


def check_answers(
    comparison: Comparison, name: str, limits: checking.Limits, as_json: bool
) -> None:
    """Say what it would cost, send it, and report. With `as_json`, the words go to stderr."""
    if comparison.study.lacks_tools:
        raise InvalidInput(f"{checking.NEEDS_TOOLS} with --tools.")
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        row = checking.row_to_check(comparison)
        probes = checking.sample_steps(comparison, row, limits.steps) if row else []
        if not (row and probes):
            print_paragraph(checking.NOTHING_TO_CHECK)
            return
        model = OpenAIModel(name)
        asker, folder = Asker(model), data_folder() / "answers" / model.fingerprint
        for request in (request for probe in probes for request in probe.requests):
            with suppress(OSError, ValueError, InvalidInput):  # It is asked again.
                reply = checked_message(json.loads(_file(folder, request).read_bytes()))
                asker.answers[request] = Answer(reply, {})
        quote = checking.quote(probes, asker, name, comparison.terms, limits.dollars)
        if not quote.probes:
            raise InvalidInput("Even one step would cost more than --max-dollars allows; raise it.")
        print_paragraph(f"Would the answer change under {printable(row.spec)}?")
        print_paragraph(quote.sentence(model))
        sys.stdout.flush()
        if quote.requests and sys.stdin.isatty() and not typer.confirm("Send them?", err=True):
            return
        is_stopped = _send(asker, quote.requests, folder)
        outcomes = list(checking.outcomes_of(quote.probes, asker.answers))
        if outcomes:
            print()
            print_table([checking.HEADER, *checking.table_of(outcomes)], "<>>>>>")
            print_paragraph(checking.LEGEND)
        print_paragraph(checking.conclusion(outcomes))
        if folder.exists():
            warn(f"The replies are kept in {folder}, so that none is paid for again.")
    if as_json:
        steps = [
            {"miss": x.is_miss, "policy": x.under_policy._asdict(), "chance": x.by_chance._asdict()}
            for x in outcomes
        ]
        print(json.dumps({"answer_check": row.spec, "model": name, "steps": steps}))
    if errors := [answer.error for answer in asker.answers.values() if answer.error]:
        raise ModelError(f"{counted(len(errors), 'prompt')} got no reply. {errors[-1]}")
    if is_stopped:
        warn("Stopped. The same command goes on from here.")
        sys.exit(INTERRUPTED)


def _send(asker: Asker, requests: list[Request], folder: Path) -> bool:
    """Ask for each reply and save it at once. Return whether the user stopped that."""
    failures = 0
    try:
        with progress_bar("Asking") as progress:
            for done, request in enumerate(requests, 1):
                answer = asker.ask(request)
                failures = failures + 1 if answer.error else 0
                if failures == _MOST_FAILURES:
                    break
                if answer.message:
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    write_private(_file(folder, request), [json.dumps(answer.message).encode()])
                progress(done / len(requests))
    except KeyboardInterrupt:
        return True
    return False


def _file(folder: Path, request: Request) -> Path:
    return folder / f"{request.digest}-{request.sample}.json"
