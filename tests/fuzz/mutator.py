"""Changes to bytes, text and trees. Changed bytes alone rarely get past a JSON or YAML parser."""

import copy
import json
from contextlib import suppress

NUMBERS = (0, 1, -1, 2, 7, 99, 9000, 2**31, 10**12, 2**62, 2**63, -(2**63), 10**400, 0.5, 1e308)
TEXTS = (
    *("", " ", "x", "\0", "\ud800", "\n", "²", "٣", "İ", "你好", "{}", "[]", "{0}", "null", "nan"),
    *("-1", "1e999", "9" * 5000, "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"),
)
OTHERS = (None, True, False, [], {}, [[]], [None], [{}], [7], ["x"], float("nan"), float("inf"))


class Mutator:
    def __init__(self, random, mutate_bytes):
        """`mutate_bytes` is libFuzzer's, which knows the values that the code compares with."""
        self.random, self._mutate_bytes = random, mutate_bytes

    def chance(self, share):
        return self.random.random() < share

    def bytes(self, data):
        return self._mutate_bytes(data, len(data) + 32)

    def text(self, text):
        if self.chance(0.4):
            return self.bytes(text.encode("utf-8", "replace")).decode("utf-8", "replace")
        start = self.random.randint(0, len(text))
        stop = start + self.random.choice((0, 1, 2, 5))
        # A long run of one piece is what makes a regular expression backtrack.
        run = (text[start:stop] or " ") * (20_000 // max(stop - start, 1))
        piece = run if self.chance(0.1) else self.random.choice(TEXTS)
        return text[:start] + piece + text[stop:]

    def lines(self, text):
        lines = text.split("\n")
        lines[self.random.randrange(len(lines))] = self.text(self.random.choice(lines))
        return "\n".join(lines)

    def tree(self, value):
        """With one part replaced, dropped, repeated or moved. `value` itself is changed."""
        root = [value]
        places = list(_places(root))
        holder, key = self.random.choice(places)
        other_holder, other_key = self.random.choice(places)
        other, roll = copy.deepcopy(other_holder[other_key]), self.random.random()
        if roll < 0.15 and holder is not root:
            del holder[key]
        elif roll < 0.3 and isinstance(holder, list):
            holder[key:key] = [copy.deepcopy(holder[key])] * self.random.choice((1, 1, 3))
        elif roll < 0.3:
            holder[other_key if self.chance(0.6) else self.text(str(key))] = other
        elif roll < 0.4:
            holder[key] = other
        else:
            holder[key] = self._value(holder[key])
        return root[0]

    def _value(self, old):
        choice = self.random.choice
        if isinstance(old, str) and self.chance(0.5):
            with suppress(ValueError, RecursionError):
                return json.dumps(self.tree(json.loads(old)))
            return self.text(old)
        if type(old) is int and self.chance(0.7):
            return choice((old + 1, old - 1, old + 2, old * 2, choice(NUMBERS)))
        if self.chance(0.1):
            for _ in range(choice((1, 1, 1, 98, 400))):
                old = [old]
            return old
        return copy.deepcopy(choice(choice((NUMBERS, TEXTS, OTHERS, OTHERS))))


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])
