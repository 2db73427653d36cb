import json

import pytest

from memory_core.analysis.facts import Facts, Need
from memory_core.messages import DamagedMessage, Message


def history(*messages):
    """Each argument is a role and a text, or a whole message."""
    dicts = [m if isinstance(m, dict) else {"role": m[0], "content": m[1]} for m in messages]
    return [Message(seq, 1, 0, 0, 0, data) for seq, data in enumerate(dicts)]


def exchange(said, reply, role="user"):
    return Facts(history((role, said), ("assistant", reply)))


def values(facts):
    return [need.value for need in facts.needed]


def filler(numbers, said="Message {}", reply="Reply {}"):
    return [m for n in numbers for m in (("user", said.format(n)), ("assistant", reply.format(n)))]


def calling(arguments, name="look_up", call_id="call_1"):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}


@pytest.mark.parametrize(
    ("said", "reply", "needed"),
    [
        ("My order number is 48213.", "Order 48213 has shipped.", ["48213"]),
        ("My name is Klaus.", "Your name is Klaus.", ["Klaus"]),
        ("my name is klaus", "Hello, Klaus!", ["klaus"]),
        ("My name is Mark.", "Mark, I will mark it as done.", ["Mark"]),
        ("I'm Klaus Weber.", "Welcome back, Klaus Weber.", ["Klaus Weber"]),
        ("I'm Klaus Weber.", "Welcome back, Mr Weber.", ["Weber"]),
        ("I live in Zürich.", "It rains in Zu\u0308rich.", ["Zürich"]),
        ("Marlowe Kitchen is cheaper.", "Book Marlowe Kitchen.", ["Marlowe Kitchen"]),
        ("Book HAT136.", "I booked hat136.", ["HAT136"]),
        ("Write to Ann@Example.com.", "Sent to ann@example.com.", ["Ann@Example.com"]),
        (
            "See https://example.com/a.",
            "I read example at www.example.com/a",
            ["https://example.com/a"],
        ),
        ("Ring (503) 555-0142.", "I will ring 503-555-0142.", ["(503) 555-0142"]),
        ("We leave on May 20th.", "That is 2024-05-20.", ["May 20th"]),
        ("Come at 2:30 pm.", "Booked for 14:30.", ["2:30 pm"]),
        ("My budget is $7,500.", "You have 7500.00 left.", ["$7,500"]),
        ("I earn 65k.", "So 65,000 a year.", ["65k"]),
        ("It was 45 dollars.", "I refunded $45.", ["45 dollars"]),
        ("We have 34 guests.", "Lay the table for 34 guests.", ["34 guests"]),
        ("I am in Room 12.", "Go to room 12.", ["Room 12"]),
        ("My PIN is 1987.", "Your PIN is 1987.", ["1987"]),
        ("I was born in 1987.", "So 1987 is your year.", ["1987"]),
        ("The secret word is ZEBRA.", "It is ZEBRA, as in zebra crossing.", ["ZEBRA"]),
        ("My reference is ABC-DEF.", "I found ABC-DEF.", ["ABC-DEF"]),
        ("Ravi changed it.", "Then ask Ravi.", ["Ravi"]),
        ("The host is db-prod-03.", "Restart db-prod-03.", ["db-prod-03"]),
        ("We have 88213-B.", "Quote 88213-B.", ["88213-B"]),
        ("我开了奶茶店，叫半山茶事。", "半山茶事生意好吗？", ["半山茶事"]),
        ("It is order 48213.", "I found ORD-48213.", ["48213"]),
        ("我叫王小明,订单号是48213", "王小明，您的订单48213已发货。", ["48213", "王小明"]),
        ("订单号是４８２１３", "订单48213已发货", ["48213"]),
        ("人事是周敏，材料发给她。", "请发给周敏。", ["周敏"]),
        (
            "我六月十六日下午三点到杭州。",
            "6月16日15:00杭州见。",
            ["六月十六日", "下午三点", "杭州"],
        ),
        ("猫有6.3公斤。", "6.3公斤有点胖。", ["6.3公斤"]),
        ("Ich heiße Orlo Vance.", "Auf Wiedersehen, Orlo Vance.", ["Orlo Vance"]),
        ("Ich habe eine Wohnung in Hamburg.", "Die Wohnung in Hamburg ist frei.", ["Hamburg"]),
        ("Ich bin mit Anna Keller hier.", "Ein Tisch für Anna Keller.", ["Anna Keller"]),
        ("Me llamo Íñigo Ávalos.", "Adiós, Íñigo Ávalos.", ["Íñigo Ávalos"]),
        ("Меня зовут Орло Ванцев.", "До свидания, Орло Ванцев.", ["Орло Ванцев"]),
        ("私の名前はオルロ・バンスです。", "さようなら、オルロ・バンスさん。", ["オルロ・バンス"]),
        ("佐藤と申します。", "佐藤様、ようこそ。", ["佐藤"]),
        ("제 이름은 한가람입니다.", "안녕히 가세요, 한가람 님.", ["한가람"]),
        ("저는 김민수라고 합니다.", "김민수 씨, 반갑습니다.", ["김민수"]),
        ("اسمي أورلو فانس.", "مع السلامة يا أورلو فانس.", ["أورلو فانس"]),
        ("اسمي سمير وأسكن هنا.", "أهلا يا سمير.", ["سمير"]),
        ("ฉันชื่อออร์โล", "ลาก่อน คุณออร์โล", ["ออร์โล"]),
        ("ผมชื่อสมชายครับ", "สวัสดีคุณสมชาย", ["สมชาย"]),
        ("मेरा नाम राहुल है", "नमस्ते राहुल", ["राहुल"]),
        ("주문 번호는 48213입니다.", "48213번 주문은 배송 중입니다.", ["48213"]),
        ("หมายเลขคำสั่งซื้อคือ48213ครับ", "คำสั่งซื้อ 48213 กำลังจัดส่ง", ["48213"]),
        ("رقم طلبي ٤٨٢١٣.", "طلبك 48213 في الطريق.", ["48213"]),
        ("Mein Budget ist 7.500 Euro.", "Das passt zu 7500 Euro.", ["7.500"]),
        ("Son 7500 euros.", "Quedan 7.500 euros.", ["7500"]),
        ("Cuesta 1.250,50 en total.", "That is 1,250.50.", ["1.250,50"]),
        ("It weighs 7.500 kg.", "So 7.5 kg.", ["7.500 kg"]),
        ("Open docs/plan.md please.", "I opened ./docs/plan.md.", ["docs/plan.md"]),
        ("Why does load_rates fail?", "Call `load_rates()` later.", ["load_rates"]),
        ("房间602，350元一晚。", "一晚350元。", ["350"]),
    ],
)
def test_a_value_that_a_reply_uses_is_needed(said, reply, needed):
    assert values(exchange(said, reply)) == needed


@pytest.mark.parametrize(
    ("said", "reply"),
    [
        ("Give me 3 ideas for 2 people.", "Here are 3 ideas for 2 people."),
        ("1. Eggs\n2. Milk\n101. Tea", "1. Eggs\n2. Milk\n101. Tea"),
        ("I am 45 years old.", "It takes 45 minutes."),
        ("We met in 2019.", "The law dates from 2019-03-01."),
        ("Question 15 about rain", "Answer 15 about rain"),
        ("Are you 100% sure?", "Yes, 100% sure."),
        ("Please help. Thanks! Monday is fine.", "Thanks. Please come on Monday."),
        ("THIS IS VERY URGENT", "I see that it is URGENT."),
        ("Does the API return JSON?", "The API returns JSON."),
        ("We booked Tamarack Lodge.", "Ring the lodge."),
        ("My order is 48213.", "Do you mean 482?"),
        ("Show the top-10 list.", "Here is the top-10 list."),
        ("I want a 3-day trip.", "Here is a 3-day trip."),
        ("Ich suche eine Wohnung mit Balkon.", "Eine Wohnung mit Balkon ist schön."),
        ("Das ist in Ordnung, ich bin nach Hause.", "In Ordnung, gute Fahrt nach Hause."),
        ("ホテルの製品仕様を教えて。", "ホテルの製品仕様です。"),
        ("제 이름은 뭐예요?", "이름은 뭐예요?"),
        ("اسمي علي.", "السلام عليكم."),
        ("Tea and/or milk, at 3/4 strength.", "Tea and/or milk, at 3/4 strength."),
        ("最好是周末，走高速公路。", "周末的高速公路很堵。"),
    ],
)
def test_what_is_not_distinctive_is_not_needed(said, reply):
    assert values(exchange(said, reply)) == []


@pytest.mark.parametrize(
    ("said", "reply"),
    [
        ("Message {}", "Reply {}"),
        ("This is message number {}.", "Reply number {}."),
        ("Question #{} about gardens", "Answer #{} about gardens"),
        ("第{}条消息", "第{}条回复"),
    ],
)
@pytest.mark.parametrize("stride", [1, 2])
def test_numbered_filler_adds_no_facts(said, reply, stride):
    messages = history(
        ("user", "My name is Klaus and my order number is 48213."),
        ("assistant", "Noted."),
        *filler(range(0, 1200, stride), said, reply),
        ("user", "Who am I?"),
        ("assistant", "You are Klaus, with order 48213."),
    )
    last = len(messages) - 1
    assert Facts(messages).needed == [Need(last, "48213", "id", 0), Need(last, "Klaus", "name", 0)]


def test_a_number_among_counters_is_still_needed():
    messages = filler(range(120, 126))
    messages[2] = ("user", "Message 121. The locker is 738.")
    messages[9] = ("assistant", "Reply 124. Open 738.")
    assert Facts(history(*messages)).needed == [Need(9, "738", "id", 2)]


def test_a_value_is_needed_once_a_step_and_keeps_its_first_source():
    facts = Facts(
        history(
            ("user", "Order 48213."),
            ("assistant", "48213? Yes, #48213."),
            ("user", "Where is 48213?"),
            ("assistant", "48213 is on its way."),
        )
    )
    assert facts.needed == [Need(1, "48213", "id", 0), Need(3, "48213", "id", 0)]
    assert facts.holders("48213") == [0, 1, 2, 3]
    assert facts.holders("99999") == []


@pytest.mark.parametrize("first", ["system", "developer", "assistant", "tools"])
def test_what_the_application_or_the_assistant_gave_first_is_not_needed(first):
    text = "Ask Klaus about 48213."
    talk = [("user", text), ("assistant", text)]
    if first == "tools":
        facts = Facts(history(*talk), json.dumps([{"description": text}]))
    else:
        facts = Facts(history((first, text), *talk))
    assert facts.needed == []


def test_arguments_use_what_results_gave_but_keys_and_call_ids_are_no_values():
    result = {
        "Address2": "x",
        "user_id": "mia_li_3668",
        "city": "北京",
        "at": "2024-05-20T14:30:00",
    }
    facts = Facts(
        history(
            {"role": "tool", "tool_call_id": "call_77120", "content": json.dumps(result)},
            calling(result, name="get_v2000", call_id="call_77120"),
        )
    )
    assert set(values(facts)) == {"mia_li_3668", "北京", "2024-05-20", "14:30"}


def test_a_field_tells_what_a_short_number_is():
    facts = exchange('{"price": 45.0, "room_id": 45, "stock": 37}', "Room 45 is $45; 37.", "tool")
    assert values(facts) == ["#45", "45.0"]
    assert facts.standing_in("It costs 45 dollars.") == {"45.0"}


def test_the_items_of_a_compact_list_are_not_one_number():
    assert values(exchange('{"rooms":[101,205,309]}', "Take 205 or 309.", "tool")) == ["205", "309"]


STANDS = [
    ("48213", "ORD-48213", True),
    ("48213", "order_48213_copy", True),
    ("48213", "order48213", True),
    ("48213", "https://example.com/orders/48213?x=1", True),
    ("48213", '{"id":48213}', True),
    ("48213", '"{\\"note\\": \\"see\\\\n48213\\"}"', True),
    ("48213", "订单48213号", True),
    ("48213", "48,213", True),
    ("48213", "148213", False),
    ("48213", "0.48213", False),
    ("48213", "9f48213ab", False),
    ("482", "48213", False),
    ("482", "1,482", False),
    ("482", "482.5", False),
    ("482", "$482.00", True),
    ("482", "482kg", True),
    ("482", "482-500", True),
    ("HAT136", "HAT1360", False),
    ("HAT136", "flight_number: hat-136;", True),
    ("HAT136", "HAT136/HAT039", True),
    ("Klaus", "KLAUS's order", True),
    ("1987", "1987-04-05", True),
    ("Klaus", "Klausner", False),
    ("2024-05-20", "the 20th of May", True),
    ("2024-05-20", "5月20日", True),
    ("2024-05-20", "2023-05-20", False),
    ("2024-05-20", "May 2", False),
]


@pytest.mark.parametrize(("value", "text", "stands"), STANDS)
def test_holders_and_standing_in_agree_on_where_a_value_stands(value, text, stands):
    said = f"It is {value}, I think."
    facts = Facts(history(("user", said), ("assistant", said), ("tool", text)))
    assert facts.holders(value) == [0, 1, 2][: 2 + stands]
    for _ in range(2):  # The second answer comes from the cache.
        assert facts.standing_in(f"Earlier:\n{text}") == ({value} if stands else set())


def test_parts_are_read_and_damaged_messages_are_not():
    parts = [{"type": "text", "text": "Order 48213"}, {"type": "image_url", "image_url": {}}]
    messages = history(("user", parts), ("user", ""), ("assistant", "48213 is a Damaged record"))
    messages[1] = DamagedMessage(1, 1)
    assert values(Facts(messages)) == ["48213"]


def test_an_empty_history_needs_nothing():
    assert Facts([]).needed == []
    assert Facts([]).standing_in("48213") == set()


@pytest.mark.parametrize(
    "unit",
    ["1", "a", "A", "1-", "1,", "a.", "a@", "王", "市", "\\", '"a":', "\u0301\u0316", "\0\ud800"],
)
def test_long_runs_hide_no_value(unit):
    run = unit * 20_000
    assert "48213" in values(exchange(f"{run} ; 48213", f"{run} ; 48213"))
