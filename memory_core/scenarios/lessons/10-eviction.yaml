title: Which message should leave?
about: Is the oldest the least useful?
idea:
  - When the prompt is full, a rule chooses what leaves. That rule is the policy.
  - A sliding window evicts the oldest. Like any real policy, it cannot know what will be asked.
  - Clairvoyant cheats, and reads ahead. No chatbot can do that, so it is only a yardstick.

question: >
  Both have room for {a.limit} tokens, and the conversation has grown to {a.history_tokens}.
  Which still has the door code?
choices:
  - text: Both, since it is important
    true_if: [a.prompt has 7741, b.prompt has 7741]
  - text: Only Clairvoyant
    right: true
    true_if: [a.prompt lacks 7741, b.prompt has 7741]
  - text: Neither, since there is no room
    true_if: [a.prompt lacks 7741, b.prompt lacks 7741]
reveal: >
  The window loses the code, and keeps a recipe only because it is newer. Clairvoyant gives up
  only what nobody will need. So there was room: the window chose badly.
claim:
  - a.history_tokens > a.limit
  - a.limit = b.limit
  - b.tokens <= b.limit
  - a.prompt has rye flour
  - b.reply has 7741

control:
  label: What should leave first?
  options:
    - label: The oldest
      value: window
      note: It never reads the messages, and age says little about what will be needed.
      claim: a.reply lacks 7741
    - label: The largest
      value: largest
      note: One eviction frees a lot of room. But here the largest message had the code.
      claim: [a.left = 2, a.prompt has Klaus, a.reply lacks 7741]
    - label: The least recently mentioned
      value: lru
      note: Klaus spoke of the hotel again, so its letter stays. But his name leaves.
      claim: [a.reply has 7741, a.prompt lacks rye flour, a.prompt lacks Klaus]
    - label: The lowest in a ranking
      value: ranked
      note: It scores what it holds, and shortens before it evicts. Here it keeps the code too.
      claim: [a.reply has 7741, a.prompt lacks Towels, a.left = 0]
takeaway: Every real policy is a guess. Test it on your conversations.

explore: true
lanes:
  a:
    policy: "{setting}:max_tokens=170"
  b:
    name: "Clairvoyant: knows the future"
    policy: clairvoyant:max_tokens=170
watch: "7741"
idea_steps: 3
steps:
  - user: My name is Klaus.
    assistant: Nice to meet you!
  - user: |-
      Hotel door code: 7741

      Dear guest, thank you so much for choosing us.
      We look forward to welcoming you soon.
      Breakfast is served in the garden room.
      Towels are changed on request.
      Please do not smoke on the balcony.
      Our lounge is open all day and all night.
      Bicycles can be hired at the front desk.
      Guests may borrow umbrellas for free.
      We hope that you have a pleasant journey.
    assistant: I have read the letter.
  - user: |-
      A bread recipe:

      Mix rye flour with water and yeast.
      Knead the dough well, until smooth.
      Let it rise overnight in a warm place.
      Bake at 230 degrees until it is dark.
    assistant: That sounds tasty.
  - user: The hotel looks lovely.
    assistant: Enjoy your stay!
  - user: What is the door code?
