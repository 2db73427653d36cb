"""Lists of `seq` written as half-open ranges, so that a long window is a few numbers."""

from collections.abc import Iterable, Iterator

Spans = tuple[tuple[int, int], ...]


def to_spans(seqs: Iterable[int]) -> Spans:
    """The ranges that list `seqs` in the order given."""
    spans: list[tuple[int, int]] = []
    for seq in seqs:
        if spans and spans[-1][1] == seq:
            spans[-1] = (spans[-1][0], seq + 1)
        else:
            spans.append((seq, seq + 1))
    return tuple(spans)


def each_seq(spans: Spans) -> Iterator[int]:
    for start, stop in spans:
        yield from range(start, stop)


def length(spans: Spans) -> int:
    return sum(stop - start for start, stop in spans)


def extension(old: Spans, new: Spans) -> Spans | None:
    """Return what `new` adds at the end of `old`, or None if it differs in any other way."""
    if not old:
        return new
    last = len(old) - 1
    if len(new) <= last or new[:last] != old[:last]:
        return None
    (old_start, old_stop), (start, stop) = old[last], new[last]
    return ((old_stop, stop), *new[last + 1 :]) if start == old_start and stop >= old_stop else None


def covers(spans: Spans, seq: int) -> bool:
    return any(start <= seq < stop for start, stop in spans)


def split_out(spans: Spans, first: int, last: int) -> tuple[Spans, Spans]:
    """The spans without positions `first` to `last - 1`, and the spans of those positions."""
    kept: list[tuple[int, int]] = []
    taken: list[tuple[int, int]] = []
    for index, span in enumerate(spans):
        start, stop = span
        size = stop - start
        if last <= 0:
            return (*kept, *spans[index:]), tuple(taken)
        if first >= size:
            kept.append(span)
        else:
            low = start + first if first > 0 else start
            high = start + last if last < size else stop
            if low > start:
                kept.append((start, low))
            taken.append((low, high))
            if high < stop:
                kept.append((high, stop))
        first -= size
        last -= size
    return tuple(kept), tuple(taken)


def union(spans: Spans, other: Spans) -> Spans:
    """In rising order."""
    merged: list[tuple[int, int]] = []
    for start, stop in sorted(spans + other):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], stop))
        else:
            merged.append((start, stop))
    return tuple(merged)


def difference(spans: Spans, other: Spans) -> list[tuple[int, int]]:
    """The ranges of what is in `spans` and not in `other`, in rising order."""
    found = []
    cuts = sorted(other, reverse=True)
    for start, stop in sorted(spans):
        while cuts and cuts[-1][0] < stop:
            cut_start, cut_stop = cuts[-1]
            if cut_start > start:
                found.append((start, cut_start))
            start = max(start, cut_stop)
            if cut_stop > stop:
                break
            cuts.pop()
        if start < stop:
            found.append((start, stop))
    return found
