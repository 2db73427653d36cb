"""Undo what tracers do to the content of one message.

Langfuse parses any text that is JSON, wherever it stands. Other tracers do the reverse, and write
a list of blocks as text, a message as Python's `repr`, or a whole prompt as labelled lines.
"""

import ast
import re
import warnings
from typing import Any

from memory_core.json_data import Json
from memory_core.transcripts.fields import fields_of, parse_if_json
from memory_core.transcripts.parts import as_text, text_part

_TYPED_BLOCKS = ("text", "image_url", "image", "tool_use", "tool_result", "thinking")
_BEDROCK = {"tooluse", "toolresult", "reasoningcontent", "cachepoint", "image", "document", "video"}
_GEMINI = {"functioncall", "functionresponse", "inlinedata", "filedata"}
_GENKIT = {"toolrequest", "toolresponse"}
_UNTYPED_BLOCKS = {"text", *_BEDROCK, *_GEMINI, *_GENKIT}
_BESIDE = {"thought", "thoughtsignature", "videometadata", "metadata"}
_RESULT_BLOCK = re.compile(r"(input_|output_)?(text|image|image_url|file|document)|tool[-_].+")
_TEXT_IN_CONTENT = ("text", "thinking", "reasoning")
_RESULT_ROLES = ("tool", "function")
_REPR_START = re.compile(r"(\w*Message\(role=)<[\w.]+: ('[\w-]+')>")
_LABEL = re.compile(r"^(system|developer|user|assistant|tool): ", re.MULTILINE)


def with_content_restored(message: Json) -> Json:
    """Give a message of any dialect its texts as text, and its blocks as blocks."""
    restored = dict(message)
    for key in ("parts", "blocks"):
        if isinstance(listed := message.get(key), list):
            restored[key] = list(map(_with_text, listed))
    if message.get("content") is not None:
        restored["content"] = _content(message)
    blocks, role = restored.get("content"), restored.get("role")
    kinds = _kinds(blocks)
    if "toolresult" in kinds:  # Strands names the event, and so the role, after the block.
        return restored | {"role": "user"}
    if role and (kinds & (_GEMINI | _GENKIT) or (role == "model" and "text" in kinds)):
        return {"role": role, "parts": list(map(_as_gemini, restored["content"]))}
    return restored


def from_repr(text: str) -> Json | None:
    """Read a message that is written as LlamaIndex's `repr` has it. Nothing in it is run."""
    if not (start := _REPR_START.match(text)):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(start[1] + start[2] + text[start.end() :], mode="eval")
        found = _literal(tree.body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    return found if isinstance(found, dict) else None


def from_labelled_lines(text: str) -> list[Json]:
    """Split a prompt that OpenLIT joined into lines such as "user: Hi". Empty for other text."""
    before, *pieces = _LABEL.split(text)
    pairs = [] if before else zip(pieces[::2], pieces[1::2], strict=True)
    # The calls are not written, so a result would answer nothing.
    return [
        {"role": "user" if role == "tool" else role, "content": content.removesuffix("\n")}
        for role, content in pairs
    ]


def _content(message: Json) -> Any:
    content, kind = message["content"], message.get("type")
    is_result = message.get("role") in _RESULT_ROLES or kind == "tool"
    if isinstance(content, str):
        blocks = parse_if_json(content) if content.startswith("[{") else None
        is_encoded = "toolresult" in _kinds(blocks) if is_result else _are_known_blocks(blocks)
        return list(map(_with_text, blocks or ())) if is_encoded else content
    if not isinstance(content, list):
        is_block = isinstance(content, dict) and str(content.get("type")) in content
        return [_with_text(content)] if is_block else as_text(content)
    if kind in ("AssistantMessage", "FunctionExecutionResultMessage", "UserMessage"):  # AutoGen's.
        return [_as_text_at(x, "content") if isinstance(x, dict) else x for x in content]
    if is_result and not all(map(_is_block_of_a_result, content)):
        return as_text(content)
    has_blocks = any(map(_is_block, content))
    # A list of texts from a model is more likely JSON that it wrote.
    may_be_texts = has_blocks or message.get("role") != "assistant"
    if all(_is_block(x) or (may_be_texts and isinstance(x, str)) for x in content):
        if has_blocks and "type" not in next(filter(_is_block, content)):
            return list(map(_with_text, content))
        return [text_part(x) if isinstance(x, str) else _with_text(x) for x in content]
    return as_text(content)


def _is_block(value: Any) -> bool:
    return isinstance(value, dict) and (isinstance(value.get("type"), str) or bool(_kinds([value])))


def _is_block_of_a_result(value: Any) -> bool:
    """Tell a block from an item of a tool's own data, which may well have a "type" or a "text"."""
    is_typed = isinstance(value, dict) and _RESULT_BLOCK.fullmatch(str(value.get("type")))
    return bool(is_typed or _kinds([value]) & {"toolresult", "toolresponse", "functionresponse"})


def _are_known_blocks(value: Any) -> bool:
    """Tell blocks from a list of objects that a user or a model wrote."""
    return isinstance(value, list) and all(
        isinstance(x, dict) and (x.get("type") in _TYPED_BLOCKS or _kinds([x])) for x in value
    )


def _kinds(blocks: Any) -> set[str]:
    """Return the kinds of those blocks that have no "type", and are told by their only key."""
    listed = blocks if isinstance(blocks, list) else ()
    untyped = (fields_of(x) for x in listed if isinstance(x, dict) and "type" not in x)
    keys = ({key for key, item in x.items() if item is not None} - _BESIDE for x in untyped)
    return {key for each in keys if len(each) == 1 for key in each} & _UNTYPED_BLOCKS


def _with_text(block: Any) -> Any:
    match block:
        case {"type": "tool_result", "content": _}:
            return block | {"content": _content(block | {"role": "tool"}) or ""}
        case {"toolResult": {"content": list(inner)} as result}:
            return block | {"toolResult": result | {"content": list(map(_with_text, inner))}}
        case {"type": kind, "content": _} if kind in _TEXT_IN_CONTENT:
            return _as_text_at(block, "content")
        case {"text": _}:
            return _as_text_at(block, "text")
    return block


def _as_text_at(holder: Json, key: str) -> Json:
    return holder if holder.get(key) is None else holder | {key: as_text(holder[key])}


def _as_gemini(part: Any) -> Any:
    """Rename Genkit's call or result as Gemini has it. Return any other part as it is."""
    match part:
        case {"toolRequest": {"name": name} as call}:
            return {
                "functionCall": {"name": name, "args": call.get("input"), "id": call.get("ref")}
            }
        case {"toolResponse": {"name": name} as result}:
            answer = {"name": name, "response": result.get("output"), "id": result.get("ref")}
            return {"functionResponse": answer}
    return part


def _literal(node: ast.expr) -> Any:
    """Convert a literal, in which a call stands for the object of its keywords."""
    match node:
        case ast.Call(keywords=keywords):
            return {each.arg: _literal(each.value) for each in keywords if each.arg}
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return list(map(_literal, items))
        case ast.Dict(keys=keys, values=values):
            return {str(_literal(k)): _literal(v) for k, v in zip(keys, values, strict=True) if k}
    value = ast.literal_eval(node)
    return value if isinstance(value, str | int | float) else None
