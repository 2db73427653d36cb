"""Changing a conversation.

`ConversationHandle.write` begins a `Change` on the latest head, has it filled, and gives it to the
`Journal` to commit. `steps` shows new messages to the policy, and `composer` adds the sections.
"""
