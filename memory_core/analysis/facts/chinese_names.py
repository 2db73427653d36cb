"""Find names in Chinese, which has neither capitals nor spaces to show them.

A name is known by what stands beside it: 我叫, a surname, a title, or an ending such as 酒店.
"""

import re
from collections.abc import Iterator

from memory_core.analysis.facts.lexicon import chinese_words
from memory_core.analysis.facts.normalise import HAN, NAMED, PERSON

# The first group is rarely anything but a surname. The second needs a title or an introduction.
_SURE_SURNAMES = (
    "王李刘陈杨赵吴徐孙朱郭郑罗宋韩冯邓曹彭肖袁潘蒋蔡杜吕丁沈姚卢姜崔谭廖贾韦邹孟秦邱尹薛郝龚邵魏"
)
_SURNAMES = (
    _SURE_SURNAMES
    + "张黄周马胡何高林梁谢唐许曾田董于余叶程苏任"
    + "钟陆汪范金石夏付方白熊江段雷侯龙史陶贺顾毛万钱严武戴莫孔向汤"
)
_TITLES = "先生|女士|小姐|医生|大夫|老师|教授|经理|主任|律师|师傅|阿姨|教练|老板|会计"
_ROLES = "[哥姐弟妹]|儿子|女儿|同事|朋友|同学|房东|人事|主管|经理|老板|客户"
_ENDINGS = (
    "省|市|县|区|镇|村|路|街|巷|大道|山|湖|岛|寺|古城|古镇|站|机场|公园|广场|大厦|花园|小区|酒店|宾馆|饭店"
    "|餐厅|客栈|民宿|大学|学院|中学|小学|幼儿园|医院|银行|公司|集团|科技|博物馆"
)
_WELL_KNOWN_TEXT = """
北京 上海 天津 重庆 香港 澳门 台湾 河北 山西 辽宁 吉林 黑龙江 江苏 浙江 安徽 福建 江西 山东
河南 湖北 湖南 广东 海南 四川 贵州 云南 陕西 甘肃 青海 内蒙古 广西 西藏 宁夏 新疆 石家庄 太原
沈阳 长春 哈尔滨 南京 杭州 合肥 福州 南昌 济南 郑州 武汉 长沙 广州 海口 成都 贵阳 昆明 西安
兰州 西宁 呼和浩特 南宁 拉萨 银川 乌鲁木齐 台北 深圳 苏州 青岛 大连 厦门 宁波 无锡 佛山 东莞
珠海 温州 泉州 烟台 洛阳 扬州 绍兴 桂林 三亚 大理 丽江 日本 韩国 泰国 越南 新加坡 印度 美国
加拿大 英国 法国 德国 意大利 西班牙 俄罗斯 澳大利亚 新西兰 东京 大阪 京都 首尔 曼谷 伦敦 巴黎
柏林 纽约 悉尼 华为 小米 联想 格力 海尔 大疆 比亚迪 特斯拉 丰田 本田 索尼 佳能 三星 宜家 京东
淘宝 顺丰 腾讯
"""
# Words of grammar and the commonest verbs, at which a name stops.
_STOPS = (
    "的了着过是在有和与跟及或也都就还又再才很太不没别我你您他她它们这那哪个些吗呢吧啊呀把被给让对从到去来往"
    "离住叫说问要想会能找看买订换选帮请用做吃坐走逛比为于等每各该一两几家"
)
_PART = rf"(?:(?![{_STOPS}])[{HAN}])"

_KNOWN = re.compile("|".join(sorted(_WELL_KNOWN_TEXT.split(), key=len, reverse=True)))
_QUOTED = re.compile(rf"(?<=[《「{NAMED}{PERSON}])[{HAN}]{{2,12}}+(?=[》」\"'|A-Za-z ])")
_INTRODUCED = re.compile(
    rf"(?:我叫|名叫|名字叫|名字是|姓名[是:]|叫我|小名叫?|[他她它儿子猫狗婆公妈爸友事店司]叫"
    rf"|[猫狗店司], 叫)([{HAN}]{{2,6}})"
)
_SELF = re.compile(rf"(?:我是|人[是:])([{_SURNAMES}]{_PART}{{1,2}})(?![{HAN}])")
_RELATED = re.compile(rf"(?:{_ROLES})是?([{_SURNAMES}]{_PART}{{1,2}})(?!{_PART})")
_ADDRESSED = re.compile(
    rf"[{_SURNAMES}](?:{_TITLES}|[总姐哥叔工](?![共是算结计作资程具人]))|[老小][{_SURE_SURNAMES}张周林]"
)
_SURNAME = re.compile(f"[{_SURE_SURNAMES}张林]")
_ENDING = re.compile(_ENDINGS)
_BEFORE_ENDING = re.compile(
    rf"(?:^|[^{HAN}]|[在去到住从是于离往和订选叫了的省市区])({_PART}{{2,5}})$"
)
_STEM = re.compile(f"{_PART}*")
_COUNTED = frozenset("一二两三四五六七八九十几这那每|")


def chinese_names(line: str) -> Iterator[str]:
    """Yield the likely names in a line from a user or a tool."""
    for pattern in (_KNOWN, _QUOTED, _SELF, _ADDRESSED):
        yield from pattern.findall(line)
    for rest in _INTRODUCED.findall(line):
        if len(name := _introduced(rest)) > 1:
            yield name
    yield from (name for name in _RELATED.findall(line) if len(chinese_words(name)) == len(name))
    for before, _, after in _in_context(_SURNAME, line, 1, 5):
        if name := _person(before, after):
            yield name
    for before, ending, after in _in_context(_ENDING, line, 6, 4):
        stem = _BEFORE_ENDING.search(before)
        if stem and _is_place(stem[1], ending, after[len(ending) :][:1]):
            yield stem[1] + ending


def _in_context(
    pattern: re.Pattern[str], line: str, back: int, on: int
) -> set[tuple[str, str, str]]:
    """Return each match with `back` characters before it, and `on` characters from its start."""
    return {
        (line[max((start := found.start()) - back, 0) : start], found[0], line[start : start + on])
        for found in pattern.finditer(line)
    }


def _stem(text: str) -> str:
    return next(_STEM.finditer(text))[0]


def _introduced(rest: str) -> str:
    name = _stem(rest)
    if name[:1] in _SURNAMES and len(name) > 3:
        return name[: 2 if len(chinese_words(name[2:])[0]) > 1 else 3]
    return name if name == rest or name[:1] in _SURNAMES else ""


def _person(before: str, text: str) -> str:
    """Return a leading surname and one or two characters that are in no common word, or ""."""
    if before and (before in _COUNTED or len(chinese_words(before + text[0])) == 1):
        return ""
    surname, *words = chinese_words(text)
    given = ""
    for word in words:
        if len(word) > 1 or not _stem(word):
            break
        given += word
    return surname + given if len(surname) == 1 and 1 <= len(given) <= 2 else ""


def _is_place(stem: str, ending: str, after: str) -> bool:
    """Tell whether it names a place, unlike common words such as 高速公路, 快捷酒店 or 附近市场."""
    if len(ending) == 1 and (
        len(chinese_words(stem[-1] + ending)) == 1
        or (after and len(chinese_words(ending + after)) == 1)
    ):
        return False
    return bool(_KNOWN.match(stem)) or all(len(word) == 1 for word in chinese_words(stem))
