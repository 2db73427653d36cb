title: Tool calls and whole turns
about: Can a window cut anywhere?
idea:
  - A model can ask the application to run a tool, such as a search.
  - The call is one message. The result is another, and makes sense only with its call.
  - Both are sent back to the provider, the company that runs the model.

question: >
  Both windows hold {a.limit} messages, and there are now {a.history_messages}. The first one
  simply drops the oldest. What happens to its prompt?
choices:
  - text: It works as usual.
    true_if: a.faults has none
  - text: It loses the door code.
    true_if: a.prompt lacks 7741
  - text: The provider rejects it.
    right: true
    true_if: a.faults has orphan_tool_result
reveal: >
  The cut falls between the call and its result. Providers refuse a result without its call,
  so the user gets an error. The other window evicts the two together, and works.
claim: [b.faults has none, b.reply has 7741, b.prompt lacks find_parcel, b.prompt lacks In Leeds]

control:
  label: How many messages do they hold?
  options:
    - label: "{setting} messages"
      value: 5
      start: true
      note: The first window keeps the result, but not its call.
      claim: [a.prompt has In Leeds, a.prompt lacks find_parcel]
    - label: "{setting} messages"
      value: 6
      note: The call and its result are there, but the question that began them is gone.
      claim: [a.faults has opens_on_assistant, a.faults lacks orphan, b.faults has none]
    - label: "{setting} messages"
      value: 7
      note: Everything fits. This is why a short test misses the fault.
      claim: [a.left = 0, a.faults has none]
takeaway: Evict a call and its result together.

lanes:
  a:
    name: Drops single messages
    # An emulation of the message window of Spring AI 1.
    policy: spring-ai-1:max_messages={setting}
  b:
    name: Drops whole turns or calls
    policy: window:max_messages={setting}
steps:
  - user: Where is my parcel?
    calls:
      - name: find_parcel
        arguments: '{"id": 12}'
        result: In Leeds, due Friday.
    assistant: It comes on Friday.
  - user: My door code is 7741.
    assistant: I will tell the driver.
  - user: What is my door code?
