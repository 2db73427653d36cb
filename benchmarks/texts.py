"""Seeded messages of about 60 tokens, in English and in Chinese."""

import random

from memory_core.counting.vocabularies import encoding
from memory_core.json_data import Json

TOKENS = 60

_WORDS = {
    "English": (
        "the a my our train parcel ticket window garden order booking morning evening river city "
        "friend letter price is was will should arrives leaves costs needs changed cancelled late "
        "early small quiet before after because with without on to from and but please today, "
        "tomorrow. again. 48213 Lisbon"
    ),
    "Chinese": (
        "我们 你 的 火车 包裹 车票 窗户 花园 订单 预订 早上 晚上 河边 城市 朋友 来信 价格 是 已经 "
        "应该 到达 离开 需要 改变 取消 很晚 安静 之前 以后 因为 没有 但是 请 今天， 明天。 了。"
    ),
}
LANGUAGES = tuple(_WORDS)


def messages(count: int, language: str) -> list[Json]:
    """Return `count` messages, from the user and the assistant in turn."""
    rng, words = random.Random(1), _WORDS[language].split()
    space, tokeniser = " " if language == "English" else "", encoding("o200k_base")
    made = []
    for number in range(count):
        tokens = tokeniser.encode_ordinary(space.join(rng.choices(words, k=2 * TOKENS)))
        text = tokeniser.decode(tokens[:TOKENS], errors="ignore")
        made.append({"role": ("user", "assistant")[number % 2], "content": text})
    return made
