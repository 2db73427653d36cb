"""The Learn page's fixed wording, any of which a lesson may replace under `words`."""

# The quoting reader's phrases. Replacing one changes how a reply is shown, and not its tokens.
READER_WORDS = {
    "reader_noted": "Noted.",
    "reader_nothing": "Nothing in my prompt answers that.",
    "reader_user": "You said:",
    "reader_system": "The system message says:",
    "reader_tool": "A tool returned:",
    "reader_summary": "The summary says:",
}

WORDS = {
    "lessons": "Lessons",
    "back": "Back",
    "next": "Next",
    "next_lesson": "Next lesson",
    "what_if": "What if…?",
    "what_if_asks": "What if the user asks…",
    "ask": "Ask",
    "open_in_chat": "Open in Chat",
    "what_if_note": (
        "Simulated, with example prices. The quoting reader answers: it is not a language model, "
        "and only quotes its prompt."
    ),
    "unanswerable": (
        "No policy is to blame: the reader finds no answer in the whole conversation either. "
        "It only matches words, so look at what each prompt holds."
    ),
    "idea": "Idea",
    "predict": "Predict",
    "reveal": "Reveal",
    "try": "Try it",
    "right": "You were right.",
    "wrong": "Not this time. You chose {choice}",
    "answer": "The answer",
    "takeaway": "Remember",
    "reader": (
        "Simulated. Questions are answered by the quoting reader. It is not a language model: "
        "it only quotes its prompt."
    ),
    "history": "History: all that was said",
    "prompt": "Prompt: what the model gets",
    "reply": "Reply",
    "covered": "Predict first",
    "undecided": "All that was said. What will it keep?",
    "system": "System",
    "user": "User",
    "assistant": "Assistant",
    "call": "Tool call",
    "tool": "Tool result",
    "summary": "Summary",
    "profile": "Profile",
    "recalled": "Recalled",
    "left": "left at turn {turn}",
    "left_after": "left after turn {turn}",
    "not_sent": "not sent",
    "in_summary": "in the summary",
    "in_profile": "in the profile",
    "was_recalled": "recalled",
    "talk": "Other talk",
    "messages": "{count} messages",
    "one_message": "1 message",
    "tokens": "{count} tokens",
    "limit": "limit {count}",
    "reopen": "The application restarts",
    "clear": "The memory is cleared",
    "wait": "Time passes",
    "rejected": "A provider would reject this prompt.",
    "orphan_tool_result": "It has a tool result without its call.",
    "unanswered_call": "It has a tool call without its result.",
    "system_lost": "The system message is missing.",
    "opens_on_assistant": "It starts with the assistant, not the user. Some providers reject that.",
    "newest_user_lost": "The user's new message is missing.",
    "empty": "It has no messages.",
    "over_budget": "It is over the limit.",
    "too_large": "The prompt cannot fit, so nothing is sent.",
    "chart": "Tokens in each prompt",
    "turn": "turn {turn}",
    "cached": "cached: {share}% of the price",
    "cached_share": "{share}% of all its tokens are cached",
    "uncached": "full price",
    "cost": "1,000 such conversations cost",
    "dollars": "${cost}",
    **READER_WORDS,
}
