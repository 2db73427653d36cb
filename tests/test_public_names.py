import re

from tests.public_names import LIST, ROOT, members_of, public_names, public_objects, variables


def manual(*names):
    return "".join((ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8") for name in names)


def test_nothing_public_has_gone_changed_or_slipped_in():
    promised, now = set(LIST.read_text(encoding="utf-8").splitlines()), set(public_names())
    gone, new = ("\n".join(sorted(lines)) for lines in (promised - now, now - promised))
    assert not gone, f"Programs rely on these, which are gone or changed:\n{gone}\n\nNew:\n{new}"
    assert not new, f"If these are to stay for good, run python -m tests.public_names:\n{new}"


def test_the_manual_names_every_public_name_and_member():
    pages = manual("reference/library", "reference/stores", "own-policy")
    code = " ".join(re.findall(r"`[^`\n]+`", pages))
    wanted = set()
    for name, value in public_objects():
        wanted |= {name} if "." in name else set()
        wanted |= {f"{name}.{x}" for x in members_of(value)} if isinstance(value, type) else set()
    named = set(re.findall(r"\w+", code))
    assert {x for x in wanted if x.rpartition(".")[2] not in named and "__" not in x} == set()


def test_the_manual_names_every_command_flag_and_variable():
    listed = LIST.read_text(encoding="utf-8")
    flags = set(re.findall(r"^(?:memory-lab|pytest).* (--[\w-]+)", listed, re.M))
    everywhere = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").rglob("*.md"))
    assert flags - set(re.findall(r"--[\w-]+", everywhere)) == set()
    commands = {f"`memory-lab {x}" for x in re.findall(r"^memory-lab (\w+)$", listed, re.M)}
    page = manual("reference/command")
    assert {each for each in (*commands, *variables()) if each not in page} == set()
