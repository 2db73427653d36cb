title: What memory costs
about: Is a shorter prompt always cheaper?
idea:
  - You pay for the whole prompt again at every turn. Each bar is one prompt.
  - But providers keep a cache. If a prompt starts just like a recent one, that start is much
    cheaper.
  - Short prompts are not cached, so the saving begins late.

question: >
  The conversation goes on for {a.turns} turns. Keeping everything sends {a.total_tokens} tokens.
  The window sends only {b.total_tokens}. Which costs less?
choices:
  - text: The window
    true_if: b.cost < a.cost
  - text: Keeping everything
    right: true
    true_if: a.cost < b.cost
reveal: >
  Once full, the window drops a turn each time. From then on its start keeps changing, and the
  cache stops helping. In all, {b.cached_percent}% of its tokens are cached, against
  {a.cached_percent}% when all is kept.
claim: [b.total_tokens < a.total_tokens, b.cached_percent < a.cached_percent]

control:
  label: Which window?
  options:
    - label: Drops one turn at a time
      value: max_tokens=2000
      note: Once the window is full, every token is at full price.
    - label: Drops many turns at once
      value: max_tokens=2000,evict_to=0.75
      note: Between evictions the start stays the same, so {b.cached_percent}% is cached.
      claim: [b.cached_percent > 60, b.cost < a.cost]
    - label: "A tiny one: {b.limit} tokens"
      value: max_tokens=300
      note: Too short to be cached, yet the cheapest. But it holds only {b.messages} messages.
      claim: [b.cached_percent = 0, b.cost < a.cost]
takeaway: Keep the prompt small, or keep its start the same.

picture: cost
words:
  reader: Simulated, with example prices and OpenAI's cache rules. No language model is called.
lanes:
  a:
    name: Keep everything
    policy: keep-all
  b:
    name: Window of {b.limit} tokens
    policy: window:{setting}
idea_steps: 2
steps:
  - user: My name is Klaus.
    assistant: Nice to meet you!
  - filler: 39
  - filler: 59
  - user: Before I go, what is my name?
