"""The parts of `quoting_reader`.

`statements` splits a prompt into what it tells and asks, with `spelling` to even out the wording.
`queries` finds a question's topic in `topics.toml`, and `by_topic` the statement that tells it;
`owners` says whose fact each is. `by_overlap` answers all other questions by shared words.
To teach the reader a topic, edit `topics.toml`; to teach it a word, `words.toml`.
"""
