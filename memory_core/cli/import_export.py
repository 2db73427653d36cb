"""`memory-lab import` and `export`: move conversations between files and a store."""

import re
import sys
from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from memory_core.cli.output_file import FileKind, OutputFile
from memory_core.cli.reading_flags import Columns, Dates, Speakers, read_options
from memory_core.cli.shared import (
    File,
    PolicySpec,
    StoreUrl,
    on_interrupt,
    option,
    print_json_lines,
    printable,
    progress_bar,
    sqlite_file,
    store_files,
    store_url,
    warn,
)
from memory_core.engine import Memory
from memory_core.errors import InvalidInput
from memory_core.messages import counted, excerpt
from memory_core.policies.registry import suggestion
from memory_core.policies.spec import DEFAULT_POLICY
from memory_core.transcripts import Reading, Transcript, open_file
from memory_core.transfer import (
    FORMATS,
    count_in_words,
    export_lines,
    export_one,
    import_all,
    preview,
)


def import_(
    context: typer.Context,
    file: File,
    policy: PolicySpec = DEFAULT_POLICY,
    only_list: Annotated[
        bool, typer.Option("--list", help="Number the file's conversations, and store nothing.")
    ] = False,
    pick: Annotated[
        list[str] | None, option("--pick", "NUMBERS", "Only these of the list, such as 1,4,10-20.")
    ] = None,
    dates: Dates = None,
    speakers: Speakers = None,
    columns: Columns = None,
    store: StoreUrl = None,
) -> None:
    """Store a file's conversations, all or none, and print their ids."""
    picks = _Picks(",".join(pick)) if pick else None
    reading = open_file(file, read_options(dates, speakers, columns))
    if only_list:
        _list(reading, picks)
    else:
        _import(reading, picks, policy, store_url(context, store))
    warn(*reading.notes.sentences())


def export(
    context: typer.Context,
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="By default, all.")] = None,
    format: Annotated[str, option("--format", "NAME", f"One of {', '.join(FORMATS)}.")] = "openai",
    output: Annotated[
        Path | None, option("--output", "FILE", "By default, printed.", readable=False)
    ] = None,
    store: StoreUrl = None,
) -> None:
    """Write stored conversations out. Only --format full keeps every step and eviction."""
    format = format.strip().lower()
    if format not in FORMATS:
        raise InvalidInput(f"There is no format {format!r}{suggestion(format, list(FORMATS))}")
    url, chosen = store_url(context, store), FORMATS[format]
    kind = FileKind(f"an export in the format {format}", chosen.opening)
    file = OutputFile(output, "--output", kind, store_files(url)) if output else None
    database = sqlite_file(url)
    # Opening a SQLite file would create it. The usual store is merely empty until its first use.
    if database and not database.exists():
        if store or context.find_root().params.get("store"):
            raise InvalidInput(f"The store {database} does not exist.")
        url = "memory://"
    with Memory(url) as memory:
        texts: Iterable[str]
        if id is not None:
            texts = [export_one(memory.conversation(id), format, warn)]
        elif memory.conversations(limit=1) or (format == "full" and memory.profiles()):
            texts = export_lines(memory, warn, format)
        else:
            warn(f"There are no conversations in {database or 'the store'}.")
            return
        if file:
            file.write(text.encode() for text in chain([chosen.heading], texts))
        elif ".json" in chosen.suffix:
            print_json_lines(text.removesuffix("\n") for text in texts if text)
        else:
            sys.stdout.buffer.writelines(text.encode() for text in chain([chosen.heading], texts))
    if chosen.lacks:
        warn(f"{chosen.lacks.removesuffix('.')}; --format full keeps everything.")


class _Picks:
    """The numbers and ranges that `--pick` names."""

    def __init__(self, typed: str) -> None:
        self._ranges = []
        for part in re.split(r"[,\s]+", re.sub(r"\s*[-–]\s*", "-", typed).strip(", ")):
            found = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)
            if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]):
                raise InvalidInput(
                    "--pick takes the numbers that --list shows, such as 1,4,10-20, not "
                    f"{excerpt(part, 40)!r}."
                )
            self._ranges.append(range(int(found[1]), int(found[2] or found[1]) + 1))
        self.highest = max(each[-1] for each in self._ranges)

    def __contains__(self, number: object) -> bool:
        return any(number in each for each in self._ranges)


def _list(reading: Reading, picks: _Picks | None) -> None:
    with closing(_with_bar(reading, picks, "Reading")) as transcripts:
        found = list(preview(transcripts))
    print(f"{'Number':>6}  {'Messages':>8}  {'Started':<10}  Title")
    for each in found:
        if picks is None or each.number in picks:
            day = each.started.date().isoformat() if each.started else ""
            opening = f"  ({excerpt(each.opening, 50)})" if each.opening else ""
            about = printable(each.title + opening)
            size = "profile" if each.is_profile else f"{each.messages:,}"
            print(f"{each.number:>6}  {size:>8}  {day:<10}  {about}")
    print(f"{reading.format}: {count_in_words(found)}. Nothing was stored.")


def _import(reading: Reading, picks: _Picks | None, policy: str, url: str) -> None:
    with (
        Memory(url, policy) as memory,
        closing(_with_bar(reading, picks, "Importing")) as source,
        on_interrupt("Stopped, and nothing was imported."),
    ):
        imported = import_all(memory, source, picked=picks)
    for each in imported:
        why_not = ", expired and left out" if each.has_expired else ", already stored"
        note = "" if each.is_new else why_not
        if each.is_profile:
            print(printable(f"{each.title} (no conversation{note})"))
        else:
            print(printable(f"{each.id}  {each.title} ({counted(each.messages, 'message')}{note})"))
    new = [each for each in imported if each.is_new]
    if any(each.is_profile for each in imported):
        print(f"Imported {count_in_words(new)}, of {count_in_words(imported)}.")
    else:
        print(f"Imported {len(new):,} of {len(imported):,}.")
    if policy != DEFAULT_POLICY and any(each.has_steps for each in imported):
        warn("The file has its own steps, which were kept in place of --policy.")


def _with_bar(
    reading: Reading, picks: _Picks | None, label: str
) -> Generator[Transcript, None, None]:
    """Yield the transcripts under a progress bar.

    A pick beyond the file raises at the end, while an import can still be taken back.
    """
    count = 0
    with progress_bar(label) as progress:
        for transcript in reading:
            count += 1
            yield transcript
            progress(reading.progress)
    if picks and picks.highest > count:
        raise InvalidInput(
            f"--pick asks for number {picks.highest}, but {reading.name} holds "
            f"{counted(count, 'conversation')}."
        )
