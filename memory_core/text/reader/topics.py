"""Load `topics.toml` and `words.toml`, and compile the patterns that are written with them."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

# Chinese has no spaces, so the only place where a match may not begin or end is amid Latin letters
# or amid digits.
_EDGE = r"(?!(?<=[a-z])[a-z]|(?<=\d)\d)"
_REFERENCE = re.compile(r"\{([A-Za-z_]+)\}")
# An escape or a set of characters, in which "(" is only itself; or else the "(" of a plain group.
_PLAIN_GROUP = re.compile(r"(\\.|\[[^\]]*\])|\((?!\?)")


@dataclass(frozen=True)
class Topic:
    """One kind of fact, with the ways to ask for it and to tell it. See `topics.toml`."""

    name: str
    nouns: str = ""
    value: str = "{word}"
    asks: str = ""
    tells: str = ""
    keywords: str = ""
    hints: str = ""
    cues: str = ""
    evidence: str = ""
    bare: str = r"\w+"
    kinds: str = ""
    personal: bool = True
    any_subject: bool = False
    denials: bool = False
    in_questions: bool = False

    @cached_property
    def question_patterns(self) -> list[re.Pattern[str]]:
        """Compile `asks`, and the nouns."""
        lines = self.asks.strip().splitlines()
        if self.nouns:
            lines.append(any_of(self.nouns))
        return [pattern(line) for line in lines]

    @cached_property
    def statement_patterns(self) -> list[re.Pattern[str]]:
        """Compile `tells`, "my <noun> is <value>" and "<value> is my <noun>"."""
        lines = self.tells.strip().splitlines()
        if self.nouns:
            noun = any_of(self.nouns)
            # "Age 34" is plain enough, but where any word may be the value it takes an "is".
            link = "{was}" if "{word}" in self.value or "{Name}" in self.value else "({is}| )?#?"
            lines.append(f"{noun}( (of|for) <<{{any}}>>)?{link}({self.value})")
            lines.append(f"({self.value})( is |'s |就?是)<<(my|our|the|我的?) ?>>{noun}")
        return [pattern(line) for line in lines]

    @cached_property
    def hint_patterns(self) -> list[re.Pattern[str]]:
        """Compile `hints`, and "my <noun> is" before a value of an unexpected shape."""
        lines = self.hints.strip().splitlines()
        if self.nouns:
            lines.append(f"(?<=my ){any_of(self.nouns)} is (the|{{Name}})")
        return [pattern(line) for line in lines]

    def is_suggested_by(self, text: str) -> bool:
        """Tell whether a text has a noun or a cue of the topic, and its evidence, in any order."""
        cues = any_of(f"{self.nouns} {self.cues}")
        return bool(self.evidence) and all(pattern(x).search(text) for x in (cues, self.evidence))


@cache
def topics() -> list[Topic]:
    """Return the topics, in the order in which a question is tried against them."""
    tables = _load("topics.toml")
    return [Topic(name, **table) for name, table in tables.items() if name != "phrases"]


def word_table(name: str) -> dict[str, Any]:
    """Return one of the tables of `words.toml`."""
    table: dict[str, Any] = _load("words.toml")[name]
    return table


@cache
def kinds(table: str) -> list[tuple[re.Pattern[str], re.Pattern[str]]]:
    """Return, for each kind in a table, the words that ask for it and the words that tell it."""
    return [
        (pattern(any_of(asked)), pattern(any_of(f"{asked} {told}")))
        for asked, told in _kind_words(table)
    ]


def entries(words: str) -> list[str]:
    """Split a word list into its entries."""
    # The "_" in the {name_of_a_list} is no space.
    return [re.sub(r"_(?![a-z_]*\})", " ", entry) for entry in words.split()]


def any_of(words: str) -> str:
    """Turn a word list into a pattern that prefers its longer entries."""
    # Grouped by their first letter, most of a long list is passed over in one step.
    groups: dict[str, list[str]] = {}
    for entry in sorted(entries(words), key=len, reverse=True):
        first = entry[0] if re.match(r"\w(?![?*+{])", entry) else ""
        groups.setdefault(first, []).append(entry.removeprefix(first))
    others = groups.pop("", [])
    branches = [f"{first}({'|'.join(rests)})" for first, rests in groups.items()]
    english = "|".join(each for each in branches if each[0].isascii()) or "(?!)"
    chinese = "|".join(each for each in branches if not each[0].isascii()) or "(?!)"
    return f"({'|'.join([*others, f'(?=[a-z])({english})', f'(?![ -~])({chinese})'])})"


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compile a pattern in the notation of `topics.toml`. Only its <<marked>> parts are groups."""
    expanded = _PLAIN_GROUP.sub(lambda found: found[1] or "(?:", _expanded(source))
    expanded = expanded.replace("<<", "(").replace(">>", ")")
    return re.compile(f"{_EDGE}(?:{expanded}){_EDGE}", re.IGNORECASE)


@cache
def vocabulary() -> frozenset[str]:
    """Return every English word that a topic or a word list uses."""
    tables = {**_load("topics.toml"), **_load("words.toml")}
    lists = {name: words for name, words in tables["lists"].items() if name != "wordlike_name"}
    tables |= {"lists": lists, "spellings": {}}
    text = " ".join(str(value) for table in tables.values() for value in table.values())
    text = re.sub(r"\\+\w|\{\w+\}|\[.*?\]", " ", text)
    return frozenset(re.findall("[a-z]{2,}", f"{text} {text.replace('s?', ' ')}"))


def _expanded(source: str) -> str:
    return _REFERENCE.sub(lambda found: f"({_expanded(_definitions()[found[1]])})", source)


def _kind_words(table: str) -> list[tuple[str, str]]:
    return [
        (kind, "") if isinstance(kind, str) else (kind["asked"], kind["told"])
        for kind in (word_table(table).values() if table else ())
    ]


@cache
def _definitions() -> dict[str, str]:
    lists = word_table("lists") | {
        "owner": " ".join(word_table("owners").values()),
        "kind": " ".join(asked for asked, _ in _kind_words("kinds")),
        "event": " ".join(asked for asked, _ in _kind_words("events")),
    }
    phrases: dict[str, str] = _load("topics.toml")["phrases"]
    # A listed word may take a plural "s", but may be no other part of a longer word.
    whole = {name: rf"{_EDGE}{any_of(words)}({_EDGE}|(?=s\b))" for name, words in lists.items()}
    return whole | phrases


@cache
def _load(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / name).read_text(encoding="utf-8"))
