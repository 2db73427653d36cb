"""Words that say nothing about a subject, and forms of a word that a stemmer cannot join."""

_FILLERS = """
a about above after again against all almost along already also although always am among an and
another any anything are around as at be because been before behind being below besides between
both but by can cannot could did do does doing done down during each either else even ever every
everything few for from further get gets getting got had has have having he her here hers herself
him himself his how i if in into is it its itself just least less let like likely many maybe me
might mine more most much must my myself neither no nor not now of off often on once only onto or
other others our ours ourselves out over own perhaps quite rather really same several shall she
should since so some someone something sometimes still such than that the their theirs them
themselves then there these they thing things this those though through thus to together too
toward towards under until up upon us very was way we were what whats when where whether which
while who whom whose why will with within without would yet you your yours yourself
"""
_COURTESIES = """
ah alright awesome bye cheers cool goodbye great haha hello hey hi hmm lol nice oh ok okay perfect
please sure thank thanks thx wow yeah yep yes
"""
_ASKING = """
earlier exactly kind kinds know mention mentioned recall remember remind said say sort tell told
"""
FILLERS = frozenset((_FILLERS + _COURTESIES + _ASKING).split())

# Written so, they are names.
NOT_FILLERS = frozenset(("Will", "US", "IT", "WHO"))

CHINESE_FILLERS = (
    "为什么|什么|怎么样|怎么|多少|哪里|哪儿|哪个|哪些|请问|告诉|记得|知道|刚才|之前|说过|提过|提到"
    "|一下|来着|谢谢|多谢|感谢|你好|您好|好的|再见|可以"
)
CHINESE_PARTICLES = frozenset(
    "我你您他她它们的了吗呢吧啊呀哦嗯哈是在有和与也都就还请谁哪几这那个很不"
)

_FORMS = """
awake awoke awoken, beat beaten, become became, begin began begun, bend bent, bite bitten,
bleed bled, blow blew blown, break broke broken, breed bred, bring brought, build built, burn burnt,
buy bought, catch caught, choose chose chosen, come came, deal dealt, dig dug, draw drew drawn,
dream dreamt, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed,
feel felt, fight fought, find found, flee fled, fly flew flown, forget forgot forgotten,
forgive forgave forgiven, freeze froze frozen, give gave given, go goes went gone, grow grew grown,
hang hung, hear heard, hide hid hidden, hold held, keep kept, lead led, learn learnt, leave left,
lend lent, lose lost, make made, mean meant, meet met, pay paid, ride rode ridden, ring rang rung,
run ran, see saw seen, seek sought, sell sold, send sent, shake shook shaken, shoot shot,
show shown, sing sang sung, sink sank sunk, sit sat, sleep slept, speak spoke spoken, spend spent,
stand stood, steal stole stolen, stick stuck, strike struck, swim swam swum, take took taken,
teach taught, tear tore torn, think thought, throw threw thrown, understand understood,
wake woke woken, wear wore worn, win won, write wrote written,
child children kid kids, foot feet, man men, mouse mice, person people, tooth teeth,
wife wives, woman women, father dad, mother mom mum, picture pic pics photo photos,
allergy allergic, birth born, color colour colours, favorite favourite, name called
"""
# A change is asked about by the state that it leaves: "I moved" answers "Where do I live?".
IMPLIED = {"moved": "live", "relocated": "live", "job": "work", "搬": "住"}

BASE_FORMS = {form: base for base, *forms in map(str.split, _FORMS.split(",")) for form in forms}
