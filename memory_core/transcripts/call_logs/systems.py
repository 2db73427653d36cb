"""Telling a changed system message from one that carries a summary or this turn's context."""

from collections.abc import Sequence
from itertools import accumulate, groupby

from memory_core.transcripts.call_logs.call import Said, leading_systems
from memory_core.transcripts.call_logs.history import Step
from memory_core.transcripts.call_logs.sentences import columns, sentences
from memory_core.transcripts.call_logs.summary_detection import Echoes
from memory_core.transcripts.call_logs.template_slots import Form, without_moving_parts
from memory_core.transcripts.call_logs.wording import (
    instructions_of,
    marked_as,
    shared_opening,
    without_blocks,
)
from memory_core.transcripts.notes import Notes

# Enough of an addition's opening to know it again.
_JOINT = 20
# Changes of the instructions that are hard to believe: in any session, and at most of its turns.
_MANY = 6
_SEVERAL = 3
_RESTLESS = (
    "The system message changes at many calls, and no part of it could be told for an addition, "
    "so each version is a new message in the history. If it holds your application's own summary "
    "or context, every policy that you compare is sent that too and may seem to keep more facts."
)


def standing_instructions(steps: Sequence[Step], echoes: Echoes, notes: Notes) -> list[Said | None]:
    """For each step, the history's form of the system message that opens its prompt."""
    turns = list(accumulate(step.call.prompt[-1].kind != "tool" for step in steps))
    found = _without_marked_parts(_openings(steps))
    groups = [
        (said, list(places))
        for said, places in groupby((at for at, s in enumerate(found) if s), found.__getitem__)
        if said
    ]
    forms = [Form(said.text, steps[at[0]], turns[at[0]], turns[at[-1]]) for said, at in groups]
    plain: dict[str, Said] = {}
    changes = 0
    last = None
    for (said, places), own in zip(groups, without_moving_parts(forms, echoes), strict=True):
        base = said if own == said.text else plain.get(own) or Said({**said.data, "content": own})
        plain[own] = base
        for at in places:
            found[at] = base
        changes += last not in (None, own)
        last = own
    if changes >= _MANY or (changes >= _SEVERAL and 2 * changes > turns[-1]):
        notes.warn(_RESTLESS)
    return found


def _without_marked_parts(sent: list[Said | None]) -> list[Said | None]:
    forms = [said for at, said in enumerate(sent) if said and (not at or said is not sent[at - 1])]
    following = dict(zip(forms[::-1], [None, *forms[:0:-1]], strict=False))
    found: list[Said | None] = []
    base = last = None
    joint = ""
    for said in sent:
        if said and said is not last:
            if not (base and _is_variant(base, said)):
                base = _bare(said, following[said], joint)
            joint = said.text.partition(base.text or "\0")[2][:_JOINT] or joint
            last = said
        found.append(base if said else None)
    return found


def _openings(steps: Sequence[Step]) -> list[Said | None]:
    """A message that opens as a summary or as context counts only if instructions close it."""
    firsts = [step.call.prompt[0] for step in steps]
    found = [
        said if said is instructions_of(step.call) else None
        for step, said in zip(steps, firsts, strict=True)
    ]
    marked = [at for at, said in enumerate(firsts) if said.kind == "system" and not found[at]]
    texts = list(dict.fromkeys(firsts[at].text for at in marked))
    if len(texts) > 1:
        closing = "".join(columns([sentences(text) for text in texts])[-1][0])
        own = closing.partition("\n\n")[2].strip()
        if own and not marked_as(own[:40]):
            base = Said({**firsts[marked[0]].data, "content": own})
            for at in marked:
                found[at] = base
    elif len(marked) == len(steps) > 1 and all(leading_systems(s.call.prompt) == 1 for s in steps):
        # "Use the following information: ...", the same from first to last.
        return [said if marked_as(said.text[:40]) == "context" else None for said in firsts]
    return found


def _is_variant(base: Said, said: Said) -> bool:
    if base.key == said.key:
        return True
    # A trimmer that cuts by lines, oldest first, reaches the system message last.
    if not said.text or base.text.removesuffix(said.text).rstrip(" ").endswith("\n"):
        return True
    if not base.text or base.text not in said.text:
        return False
    return bool(marked_as(said.text.replace(base.text, "\n", 1)))


def _bare(said: Said, following: Said | None, joint: str) -> Said:
    """The instructions alone, if the rest is seen to be an addition. `joint` began the last."""
    if (
        following
        and following.key != said.key
        and following.text in said.text
        and _is_variant(following, said)
    ):
        return following
    known = len(joint) == _JOINT and joint in said.text
    own = said.text.partition(joint)[0].strip() if known else without_blocks(said.text)
    if own == said.text and following and not following.text.startswith(said.text):
        shared = shared_opening(said.text + "\n", following.text + "\n")
        lines = shared.split("\n")[:-1]
        marked = [at for at, line in enumerate(shared.split("\n")) if marked_as(line + "\n")]
        own = "\n".join(lines[: marked[-1]]).strip() if marked else own
    return Said({**said.data, "content": own}) if own and own != said.text else said
