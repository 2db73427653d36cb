"""Tokenise English and Chinese text, and tag each word with its classes from a small lexicon.

The classes are like parts of speech: they tell how something is said, not what about. A word may be
in several.
"""

import re
from functools import cache
from typing import NamedTuple

from memory_core.text.caches import text_cache

WORD_CLASSES = {
    # Who is spoken of.
    "self": """i i'm im i've ive i'll i'd me myself we we're we've we'll us ich je yo io eu я
        我 我们 咱 咱们 本人 我会 俺 私 僕""",
    "we": "we we're we've we'll our us 我们 我们的 我们家 咱们 咱们的",
    "own": """my our mine ours mein meine mon ma mes mi mis meu minha mio mia мой моя меня
        我的 我们的 咱们的 我家 我们家 家里 私の""",
    "you": "you your yours you're you've you'll 你 您 你的 您的",
    "other": "he she it they his her its their him them he's she's it's they're 他 她 它",
    "kin": """wife husband partner spouse fiance fiancee fiancé fiancée girlfriend boyfriend son
        sons daughter daughters kid kids children child twins baby mother mum mom father dad
        parents sister brother grandmother grandma grandfather grandpa grandson granddaughter
        aunt uncle niece nephew in-laws
        妻子 老婆 老伴 太太 丈夫 老公 爱人 对象 女朋友 男朋友 女友 男友 儿子 女儿 孩子 娃 双胞胎
        母亲 妈 父亲 爸 父母 姐 妹 哥 弟 奶奶 爷爷 外婆 外公 姥姥 孙子 孙女 婆婆 岳母 岳父 侄子
        侄女 外甥""",
    # What stays true.
    "be": "is are am i'm im we're he's she's ist est es 是 为",
    "have": "have has 有",
    "naming": "name name's named called calls surname nickname 叫 姓 名字 名叫 小名 称呼",
    "state": """live lives living based work works own owns study studies studying learning
        speak speaks teach teaches drive drives use uses take takes run runs rent born grew
        married retired pregnant diagnosed graduated wear wears play plays manage eat eats drink
        drinks
        住 定居 老家 来自 工作 上班 任职 入职 从事 养 出生 长大 毕业 结婚 退休 怀孕 患 确诊 负责
        教 读 学 用 穿 一名 放在 专业""",
    "label": """number id code address password pin email phone account reference birthday
        anniversary age size type limit budget deadline salary goal target version
        号码 编号 单号 账号 卡号 工号 学号 尾号 密码 地址 邮箱 手机号 生日 纪念日 岁 型号 预算
        上限 截止 期限 工资 目标 版本 代号""",
    "habit": """every each daily weekly monthly per usually weekdays weekends mornings evenings
        nights mondays tuesdays wednesdays thursdays fridays saturdays sundays years
        每 平时 通常 习惯 固定 常年 从小 年了""",
    "liking": """prefer prefers preferred preference favourite favorite rather dislike dislikes
        最喜欢 更喜欢 不喜欢 最爱 偏好 偏爱 不爱 宁可 宁愿 更愿意""",
    "feeling": """love loves likes hate hates enjoy stand afraid scared terrified
        喜欢 讨厌 爱 受不了 怕 恐""",
    "barred": """allergic allergy allergies intolerant intolerance avoid forbidden banned
        allowed tolerate unable
        过敏 不耐受 忌 禁止 不许 不准 避免 避开 戒""",
    "rule": """must mustn't only needs require requires required insists strictly exceed maximum
        max minimum cap capped under within
        必须 务必 一定要 不能 不要 不可以 别 只能 只 一律 统一 要求 最多 至少 超过 以内 不了""",
    "ever": "never always ever 以后 从不 永远 今后 绝不",
    "not": """not no don't dont doesn't doesnt won't isn't cannot can't cant without
        不 没 没有 不能 不了""",
    "decided": """decided decision agreed chose chosen picked settled booked reserved confirmed
        signed scheduled planned set due expires starts ends leaves arrives closes
        决定 定 订 约 选 确定 敲定 商量 说好 签 安排 计划 打算 准备 到期 预计 出发""",
    "reason": "because since 因为 所以 不然",
    "coming": "will we'll 将 需要",
    "memo": """remember note fyi btw record reference mention
        记住 记一下 记下 记着 别忘 注意 顺便 提醒 备注 对了 说一声""",
    "repair": "correction misspoke misread mistyped scratch 更正 纠正 说错 记错 口误",
    "titled": """先生 女士 医生 大夫 老师 教授 经理 主任 律师 师傅 省 市 县 镇 巷 大道 大厦 大学
        学院 中学 小学 医院 银行 酒店 宾馆 集团""",
    "surname": "赵 刘 陈 杨 吴 徐 朱 郑 冯 韩 沈 蒋 邓 潘 魏 李 王 郭 罗 宋 曹 彭 肖 袁 蔡 吕",
    "calendar": """january february march april june july august september october november
        december jan feb apr aug sept oct nov dec monday tuesday wednesday thursday friday
        saturday sunday
        周一 周二 周三 周四 周五 周六 周日 下周 下个月 明年 月底 年底""",
    "numeral": """two three four five six seven eight nine ten eleven twelve fifteen twenty
        thirty forty fifty sixty hundred thousand million twice
        二 两 三 四 五 六 七 八 九 十 百 千 万""",
    # What passes.
    "today": """today tonight yesterday earlier lately moment currently later ago
        今天 今晚 今早 昨天 昨晚 前天 刚才 刚刚 最近 半夜 待会儿 一会儿 正在 这几天 这两天""",
    "passing": """just again morning afternoon evening night finally still already once while
        minute minutes second seconds hour hours times time forever weather lunch outside back
        here ready done off stuck
        刚 又 早上 中午 下午 晚上 突然 终于 总算 时候 分钟 秒 小时 半天 老是 总是 总 一直 天气
        结果 本来 原来 才 还 着 越来越 一下 外面 午饭
        有次 有一次 上次 当时 以前 小时候""",
    "past": """was were wasn't had did didn't went got saw made took ate slept found came ran
        gave told said read heard felt thought forgot lost spent brought sent met caught broke
        fell sat left won woke drank kept""",
    "pointing": "了 得 那 这 that this been",
    "hedge": """maybe perhaps might probably guess suppose seem seems sounds looks apparently
        somehow sometimes kinda sort bit almost nearly if would could should honestly basically
        也许 可能 大概 好像 似乎 听说 据说 有点 有些 有时 要是 如果 假如 假设 差点 看起来 说实话
        估计 像""",
    "mind": """think thinks thinking wonder wondering wish hope feel feels feeling know
        understand believe decide forget realise realize realised realized noticed idea curious
        trying imagine reckon swear bet admit see watch watching watched reading listening
        looking waiting miss sure mean
        觉得 感觉 好奇 知道 想 发现 看 听 懂 明白 相信 希望 怀疑 忘 梦 猜 纠结 记得 注意到""",
    "vague": """something someone somebody somewhere anything everything everyone nothing nobody
        people thing things stuff some whole lot there there's that's those how why what another
        all
        有人 大家 东西 什么 怎么 有个 这个 那个 这么 那么 这种 那种 这样 那样 一些 很多 好多""",
    "gush": """really very too pretty quite such totally absolutely good great nice lovely cool
        fun funny amazing awesome beautiful interesting weird weirdly strange awful terrible
        horrible bad boring bored tired sleepy hungry busy silly crazy ridiculous worst better
        hard easy fine sad happy glad annoying annoyed surprisingly mess wow ugh lol haha
        真 太 挺 好 很 特别 超 居然 竟然 简直 果然 确实 不错 有意思 漂亮 无聊 累 烦 困 饿 厉害
        离谱 莫名 完全 不行 哈哈 啊 呀 啦 嘛 哇 唉 死""",
    # How it is put.
    "article": "a an",
    "place": "in at from to for with on by",
    "opener": """oh ah hi hello hey ok okay well so and but also anyway please right thanks
        thank hmm um btw fyi cheers bye sure cool great nice
        你好 您好 对了 另外 还有 顺便 说一下 哦 嗯 好的 好 那 请 麻烦 谢谢 多谢 再见 话说""",
    "yes": "yes yeah yep no nope 是 是的 对 对的 不是 不 没有 有",
    "wh": "what what's whats where where's wheres when who who's whom whose which why how how's",
    "auxiliary": "is are am was were do does did can could would will should shall may has any",
    "request": """tell explain write give list describe show suggest recommend translate
        summarise summarize help convert compare define draft find name teach calculate create
        rewrite check share generate plan solve rank proofread pretend imagine try
        帮 给 告诉 解释 介绍 推荐 翻译 写 讲 列出 列举 总结 概括 说说 说出 聊 描述 形容 比较 算
        查 教我 规划 假装""",
    "directive": """please don't dont never always use keep avoid make stick call address answer
        reply respond send no
        请 别 不要 以后 今后 永远 千万别 记住 回答 回复 叫""",
    "query": """吗 呢 什么 为什么 怎么 怎样 如何 多少 哪 谁 几点 几个 几号 啥 多久 是不是 有没有
        能不能 会不会 要不要 可不可以 请问 是否""",
    "assent": """ok okay alright sure certainly thanks thank will
        好 好的 行 嗯 可以 当然 没问题 谢谢""",
    "uptake": """noted understood remember mind i'll got
        记住 记下 记得 收到 明白 了解 知道了 好的 我会 已记""",
    # Chinese words in none of the classes, though a character of theirs is.
    "plain": """不过 不用 不然 不少 不好意思 差不多 别人 别的 区别 分别 一只 两只 有只 了只 只是
        只有 肯定 一定 稳定 大约 因为 为了 以为 认为 还是 但是 可是 就是 真是 于是 倒是 可爱
        其他 其它 吉他 太阳 超市 值得 获得 十分 万一 千万 四处 百度 想法 理想 叫醒 作用 有用
        没用 宗教 教室 教程 营养 除了 恐怕 哪怕 好友 爱好 最好 只好 正好 真正 传真 不住 不好
        忍不住 困难 积累 选手 对于 算法 所有 同学 学会 总共 总价 总监 总部 还款 人才 看病 城市
        市场 像素 省事 靠着 好久 最好的 这几个 那几个 好几个 前几个""",
}

HAN = "\u3040-\u30ff\u3400-\u9fff"
_RUN = re.compile(rf"([{HAN}]+)|([^\W_{HAN}]+(?:['-][a-z]+){{0,2}})")
_ASCII_WORD = re.compile("[a-z0-9]+(?:['-][a-z]+){0,2}")
# These make a request hold for more than this once.
_STANDING_REQUEST = re.compile(r"from now on|whenever|的时候|时$", re.IGNORECASE)
_ASIDES = {("by", "the", "way"), ("for", "the", "record"), ("before", "i", "forget")}
_LONGEST_HAN_WORD = 4
_NO_CLASS: frozenset[str] = frozenset()


class Tagged(NamedTuple):
    """A tokenised text with the classes of its words."""

    words: tuple[str, ...]
    """The words, in lower case. A Chinese character that begins no known word counts as one."""
    classes: tuple[frozenset[str], ...]
    """The classes of each word."""
    all_classes: frozenset[str]
    unspaced: bool
    """Whether it has Chinese or Japanese characters."""

    @property
    def length(self) -> float:
        """About how many words it would take in English."""
        return len(self.words) / (1.4 if self.unspaced else 1)


@text_cache(maxsize=512)
def tag(text: str) -> Tagged:
    """Tokenise and tag a text. Chinese is segmented by the longest match in the lexicon."""
    lexicon = _lexicon()
    words, unspaced = _words(text.lower().replace("’", "'"))
    classes = tuple([lexicon.get(word.removesuffix("-in-law"), _NO_CLASS) for word in words])
    return Tagged(tuple(words), classes, _NO_CLASS.union(*classes), unspaced)


def is_question(clause: str, opens: bool) -> bool:
    """Tell whether a clause is a question or a one-off request. `opens` if it begins a sentence."""
    if clause.endswith(("?", "？", "؟")):
        return True
    words, classes, found, unspaced = tag(clause)
    # "什么都" and its like mean "anything".
    if "query" in found and not {"都", "也"} & set(words):
        return True
    start = next((at for at, tags in enumerate(classes) if "opener" not in tags), len(words))
    first, second = (*classes[start : start + 2], _NO_CLASS, _NO_CLASS)[:2]
    if "request" in first:
        # Chinese leaves out its subject, so after a first clause a verb alone is no command.
        has_sign_of_command = {"我", "一", "一下", "请", "帮"}.intersection(words[: start + 3])
        if unspaced and not opens and not has_sign_of_command:
            return False
        return not (found & {"ever", "habit"} or "be" in second or _STANDING_REQUEST.search(clause))
    if "wh" in first:
        relative = not opens and words[start] in ("who", "which", "whose", "where")
        return not second & {"self", "own"} and (not relative or words[-1] == "it")
    return not unspaced and "auxiliary" in first and "not" not in second and opens | bool(second)


def is_filler(clause: str) -> bool:
    """Tell whether a clause is only a greeting or a way to begin: "Oh", "By the way", "对了"."""
    words, classes, _, _ = tag(clause)
    opening = words[-3:] if words[-3:] in _ASIDES else ()
    return all("opener" in tags for tags in classes[: len(words) - len(opening)])


def _words(lowered: str) -> tuple[list[str], bool]:
    """Split a text into words, and tell whether any of them is Chinese or Japanese."""
    if lowered.isascii():
        return _ASCII_WORD.findall(lowered), False
    words: list[str] = []
    unspaced = False
    for run, word in _RUN.findall(lowered):
        words += _han_words().findall(run) if run else [word]
        unspaced |= bool(run)
    return words, unspaced


@cache
def _han_words() -> re.Pattern[str]:
    """Make the pattern for the longest word of the lexicon, or else one character."""
    endings: dict[str, list[str]] = {}
    for word in sorted(_lexicon(), key=len, reverse=True):
        if 1 < len(word) <= _LONGEST_HAN_WORD and re.fullmatch(f"[{HAN}]+", word):
            endings.setdefault(word[0], []).append(word[1:])
    known = "|".join(f"{first}(?:{'|'.join(rests)})" for first, rests in endings.items())
    return re.compile(f"(?=[{''.join(endings)}])(?:{known})|.")


@cache
def _lexicon() -> dict[str, frozenset[str]]:
    lexicon: dict[str, frozenset[str]] = {}
    for name, words in WORD_CLASSES.items():
        for word in words.split():
            lexicon[word] = lexicon.get(word, _NO_CLASS) | {name}
    return lexicon
