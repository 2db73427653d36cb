"""The routes under /api/v1/watches, which report and manage the watch proxy's recordings."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Response
from pydantic import BaseModel, Field

from memory_core.hosting.watching import Watch, checked_watch
from memory_core.hosting.watching.recording import NAME_PATTERN
from memory_core.server.routing import Caller

router = APIRouter(prefix="/api/v1/watches", tags=["Watches"])

Name = Annotated[
    str,
    Path(
        description="As in the application's base URL, /watch/{name}/v1.",
        json_schema_extra={"pattern": f"^{NAME_PATTERN}$"},
    ),
]


class Recording(BaseModel):
    name: str
    recording: int = Field(description="Its number, from 1.")
    started_at: datetime
    calls: int = Field(description="All that passed through.")
    recorded: int = Field(description="Those that are a step of a conversation.")
    unrecorded: int
    reasons: dict[str, int] = Field(description="How many went unrecorded for each reason.")
    warnings: list[str]
    conversations: list[str] = Field(description="Their ids, the most recently written first.")


class Recordings(BaseModel):
    watches: list[Recording]


@router.get("")
def list_watches(caller: Caller) -> Recordings:
    """The current recording of each watch. It first waits for the calls so far to be stored."""
    caller.space.watches.require_stored()
    return Recordings(watches=[_recording_of(watch) for watch in caller.space.watches.all()])


@router.get("/{name}")
def get_watch(name: Name, caller: Caller) -> Recording:
    """The current recording. It first waits for the calls so far to be stored."""
    checked_watch(name)
    caller.space.watches.require_stored()
    for watch in caller.space.watches.all():
        if watch.name == name:
            return _recording_of(watch)
    raise _unknown(name)


@router.delete("/{name}", status_code=204)
def delete_watch(name: Name, caller: Caller) -> Response:
    """Erases the watch, and the conversations of all its recordings. A later call starts anew."""
    if not caller.space.watches.delete(name, caller.space.delete):
        raise _unknown(name)
    return Response(status_code=204)


@router.post("/{name}/recordings")
def start_a_new_recording(name: Name, caller: Caller) -> Recording:
    """Later calls go on from no earlier one. A recording without calls is used again."""
    caller.space.watches.start_recording(name)
    return get_watch(name, caller)


def _unknown(name: str) -> HTTPException:
    return HTTPException(404, f"No call has passed through /watch/{name}/v1.")


def _recording_of(watch: Watch) -> Recording:
    return Recording(
        name=watch.name,
        recording=watch.recording,
        started_at=watch.started_at,
        calls=watch.calls,
        recorded=watch.recorded,
        unrecorded=watch.calls - watch.recorded,
        reasons=watch.unrecorded,
        warnings=watch.warnings,
        conversations=[each.id for each in watch.conversations.get(watch.recording, [])],
    )
