"""Map the names that people and data sets give the roles to OpenAI's."""

import unicodedata
from typing import Any

from memory_core.errors import InvalidInput
from memory_core.messages import excerpt

_NAMES = {
    "system": "system 系统",
    "developer": "developer",
    "user": "user human customer client you me prompter 用户 客户",
    "assistant": "assistant ai gpt model bot chatbot agent chatgpt claude gemini 助手 客服",
    "tool": "tool function observation function_response 工具",
}

ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}


def role_named(name: Any, place: str) -> str:
    text = "" if name is None else str(name).strip()
    word = unicodedata.normalize("NFKC", text[:40]).lower().strip(" .:")
    if word not in ROLES:
        found = f"the role {excerpt(text, 40)!r}" if text else "no role"
        raise InvalidInput(f"{place} has {found}; the roles are {', '.join(_NAMES)}.")
    return ROLES[word]
