"""The extractive summariser, which needs no model: it keeps the best passages word for word.

`fold`, in `summariser`, merges newly evicted messages into the summary so far:

1. `passages` splits a message into sentences and clauses, with the word classes from `tagging`.
2. `scoring` gives a passage its log-odds of being a fact, by logistic regression over features.
3. `candidates` adjusts that for who said it and how, and picks values out of replies and results.
4. `entries` links a correction to what it corrects, and drops what a new entry repeats.
5. `selection` greedily keeps the best entries that fit, penalising length, age and formulaic
   wording. No entry is kept without its corrections.
"""

from memory_core.text.extractive.summariser import Digest, fold

__all__ = ["Digest", "fold"]
