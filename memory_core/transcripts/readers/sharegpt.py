"""ShareGPT's turns, whose calls have no ids and pair with results by position."""

from typing import Any

from memory_core.errors import InvalidInput
from memory_core.json_data import Json
from memory_core.transcripts.draft import Dialect, Draft, role_named
from memory_core.transcripts.fields import parse_if_json
from memory_core.transcripts.parts import as_text, message_text


def _add(turn: Json, place: str, draft: Draft) -> None:
    if str(turn["from"]).strip().lower() in ("function_call", "tool_call"):
        _add_calls(turn, place, draft)
    elif (role := role_named(turn["from"], place)) == "tool":
        _add_results(turn, draft)
    else:
        draft.end_reply()
        draft.add_content(role, message_text(turn["value"], place), name=turn.get("name"))


def _add_calls(turn: Json, place: str, draft: Draft) -> None:
    calls = parse_if_json(turn["value"])
    for call in calls if isinstance(calls, list) else [calls]:
        if not isinstance(call, dict) or "name" not in call:
            raise InvalidInput(f'{place} is a function call that is not JSON with a "name".')
        draft.add_call(call["name"], call.get("arguments"))


def _add_results(turn: Json, draft: Draft) -> None:
    """Add the one observation that calls made together share. It may list a result for each."""
    waiting = draft.unanswered_calls()
    results: Any = parse_if_json(turn["value"]) if waiting > 1 else None
    has_one_each = isinstance(results, list) and len(results) == waiting
    for result in results if has_one_each else [turn["value"]]:
        draft.add_result(as_text(result))


def _recognises(turn: Json) -> bool:
    return "from" in turn and ("value" in turn or len(turn) == 1)


DIALECT = Dialect("ShareGPT", _recognises, _add)
