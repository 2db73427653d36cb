"""The one place where policies, stores and models meet. Other packages import only from here."""

from memory_core.engine.arguments import MAX_NAME, all_times, checked_name, checked_time, new_id
from memory_core.engine.attachments import MessageInputs, Tools, context_text, tools_text
from memory_core.engine.beside import current_sections, is_summarising
from memory_core.engine.call import Build, Call
from memory_core.engine.carrier import recalled_text
from memory_core.engine.change import Change
from memory_core.engine.codec import frame, unframe
from memory_core.engine.conversation import (
    Conversation,
    add_part_of_list,
    create,
    play,
    snapshot,
    version_of,
)
from memory_core.engine.fitting import fit
from memory_core.engine.journal import Opened, new_version, tries
from memory_core.engine.memory import (
    Memory,
    finish_summaries,
    for_windows_only,
    heads_of,
    profile_version,
    starting_with,
)
from memory_core.engine.observed import Observed
from memory_core.engine.portable import (
    Links,
    dump,
    dump_lone_profiles,
    has_expired,
    is_new,
    place_for,
    restore,
    unpack,
)
from memory_core.engine.profiles import Profile, ProfileLine
from memory_core.engine.profiles.stored import decode_profile
from memory_core.engine.prompt import Prompt
from memory_core.engine.read.listing import Dated, Listed, by_last_message, listed, listing
from memory_core.engine.read.search import Hit
from memory_core.engine.read.snapshot import Eviction, Snapshot, Step, step_in_words
from memory_core.engine.relogging import (
    CallLog,
    extend_call_log,
    recover_call_log,
    replace_call_log,
    store_of,
)
from memory_core.engine.rolling import NO_SUMMARY, summary_body
from memory_core.engine.stream import ReplyStream
from memory_core.engine.summaries import Summary

__all__ = [
    "MAX_NAME",
    "NO_SUMMARY",
    "Build",
    "Call",
    "CallLog",
    "Change",
    "Conversation",
    "Dated",
    "Eviction",
    "Hit",
    "Links",
    "Listed",
    "Memory",
    "MessageInputs",
    "Observed",
    "Opened",
    "Profile",
    "ProfileLine",
    "Prompt",
    "ReplyStream",
    "Snapshot",
    "Step",
    "Summary",
    "Tools",
    "add_part_of_list",
    "all_times",
    "by_last_message",
    "checked_name",
    "checked_time",
    "context_text",
    "create",
    "current_sections",
    "decode_profile",
    "dump",
    "dump_lone_profiles",
    "extend_call_log",
    "finish_summaries",
    "fit",
    "for_windows_only",
    "frame",
    "has_expired",
    "heads_of",
    "is_new",
    "is_summarising",
    "listed",
    "listing",
    "new_id",
    "new_version",
    "place_for",
    "play",
    "profile_version",
    "recalled_text",
    "recover_call_log",
    "replace_call_log",
    "restore",
    "snapshot",
    "starting_with",
    "step_in_words",
    "store_of",
    "summary_body",
    "tools_text",
    "tries",
    "unframe",
    "unpack",
    "version_of",
]
