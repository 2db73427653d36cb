"""Rule-based question answering over a prompt, for `quoting_reader`.

1. `statements` splits the prompt into statements and questions, and `normalisation` gives each one
   standard spelling.
2. `queries` parses a question into a topic of `topics.toml` and an owner: whose fact it is.
3. `topic_matching` finds the newest statement that the topic's patterns match, for that owner.
4. `answering` runs these, and falls back on word overlap where they find nothing.

To teach the reader a topic, edit `topics.toml`; to teach it a word, `words.toml`. `topics` loads
both.
"""
