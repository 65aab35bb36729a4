"""Rewrites of English grammar that keep a text's content words: voice, aspect and question form.

They give a word's other inflections, and other function words around it, which no synonym does.
`variant_patterns` defines the notation.
"""

from synba_index.hardening.variant_patterns import Rule


def _join_alternatives(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def _create_rule(pattern: str, *templates: str) -> Rule:
    return Rule(pattern, templates)


_START = "(?<=^|,)"
_DETERMINER = _join_alternatives("my the this that a an our your these")
_NOUN_PHRASE = f"{_DETERMINER} (?:JJ|NN){{0,2}} NN"
_SINGULAR = f"(?:it|this|{_NOUN_PHRASE} (?<!NNS))"
_SUBJECT = f"(?P<subject>i|we|you|they|it|there|{_NOUN_PHRASE})"
_PREPOSITION = _join_alternatives("for to with from at in on by if when without")
# A word that can only be a bare verb here, and is not an auxiliary.
_VERB = "(?!RB|be|have|do|not|even|still|just|only|better|best|please) (?P<VB>_)"
# A later coordinated verb or question would need the same change.
_NO_COORDINATION = "(?!(?:_|,)* (?:and|or|but|then))"
_IS_QUESTION = f"(?=(?:_|,)* QUESTION) {_NO_COORDINATION}"
_NO_TIME = "(?!(?:_|,)* {})".format(
    _join_alternatives(
        """for since ago yesterday last when after before until while once ever already so far
        lately recently and or but time times in"""
    )
)
_NO_EARLIER_CLAUSE = "(?<=^ (?:why|so|but)?)"

_QUESTION_WORD = """(?P<wh>why|when|where|how (?:long|soon|often|much (?:NN)?|many NN)?
    |(?:what|which) (?!time|kind|type|sort) NN|what)"""
_BE = _join_alternatives("is are was were am isn't aren't wasn't weren't")
_HAVE = _join_alternatives("has have hasn't haven't")
_MODAL = _join_alternatives("can could will would should can't won't don't doesn't didn't")
_PRONOUN_BEFORE = "(?<=i|we|you|they|it|there)"
# What follows a complete subject, so that no noun phrase is cut.
_PREDICATE = f"""(?:{_PRONOUN_BEFORE}|(?=not|still|being|been|be|so|END|JJ (?!NN)
    |(?:VBG|VBN|VBD) (?!VBN|VBD|not|still)))"""
_BARE_PREDICATE = f"(?:{_PRONOUN_BEFORE}|(?=not|still|VB (?<!VBG|VBN|VBD|VBZ)))"
_FRAMES = ("can you tell me", "do you know", "could you let me know", "any idea")
_YES_NO_FRAMES = ("can you tell me if", "do you know if", "could you let me know whether")


def _create_indirect_questions(opening: str, frames: list[str]) -> list[Rule]:
    """Why was my order delayed? -> Do you know why my order was delayed?"""
    clauses = {
        f"(?P<aux>{_BE}|{_HAVE}) {_SUBJECT} {_PREDICATE}": "{subject} {aux}",
        f"(?P<aux>{_MODAL}) {_SUBJECT} {_BARE_PREDICATE}": "{subject} {aux}",
        f"(?P<aux>do|does|did) {_SUBJECT} (?=not)": "{subject} {aux}",
        f"do {_SUBJECT} {_BARE_PREDICATE} (?!not)": "{subject}",
        f"does {_SUBJECT} {_BARE_PREDICATE} (?!not|RB) (?P<VB>_)": "{subject} {VB:VBZ}",
        f"did {_SUBJECT} {_BARE_PREDICATE} (?!not|RB) (?P<VB>_)": "{subject} {VB:VBD}",
    }
    return [
        Rule(f"{_START} {_IS_QUESTION} {opening} {pattern}", tuple(f"{f} {clause}" for f in frames))
        for pattern, clause in clauses.items()
    ]


_QUESTIONS = (
    *_create_indirect_questions(
        f"(?!how do i) {_QUESTION_WORD} (?!_ you)", [f"{frame} {{wh}}" for frame in _FRAMES]
    ),
    *_create_indirect_questions(
        f"(?!how do you) {_QUESTION_WORD} (?=_ you)", ["can you tell me {wh}"]
    ),
    *_create_indirect_questions(
        "why (?!would|should|can|could|don't you)", ["how come", "is there a reason why"]
    ),
    # "Can you ...?" and "Can I have ...?" are requests.
    *_create_indirect_questions(
        "(?!_ you|_ i (?:have|please|ask)|isn't|aren't|wasn't|weren't|hasn't|haven't|can't|won't"
        "|don't|doesn't|didn't)",
        list(_YES_NO_FRAMES),
    ),
    _create_rule(
        f"{_START} {_IS_QUESTION} (?:what (?:is|are)|what's) (?=the (?:JJ|NN)* NN (?:IN|TO|END))"
        "(?!the (?:point|deal|matter|problem|use))",
        "can you tell me", "do you know", "could you let me know",
    ),
    _create_rule(
        f"{_START} {_NO_COORDINATION} how (?:do|can) i (?!know|tell) {_VERB}",
        "how do i go about {VB:VBG}", "what is the process for {VB:VBG}",
        "what do i need to do to {VB}", "what steps do i take to {VB}",
    ),
    _create_rule(
        f"{_START} {_IS_QUESTION} how (?:do|can) i {_VERB}",
        "can you tell me how to {VB}", "do you know how i can {VB}",
    ),
    _create_rule(f"{_START} why was i (?P<VBN>_) {_NO_TIME}", "why have i been {VBN}"),
    _create_rule(f"{_START} why am i being (?P<VBN>_)", "why am i getting {VBN}"),
)  # fmt: skip

# Transitive verbs whose passive is unusual, or has another meaning.
_ACTIVE_ONLY = _join_alternatives(
    "get receive take make go come let ask tell give know keep help try see"
)
_OBJECT = f"(?P<object>{_NOUN_PHRASE}) (?=END|for|with|from|at|if|when|without)"
_PROVIDE = _join_alternatives("accept support offer allow provide require sell")
_PROVIDED = _join_alternatives("accepted supported offered provided required")
_WHICH_PLURAL = "(?<=(?:what|which) (?:JJ|NN)? NNS)"
_VOICE = (
    _create_rule(
        f"(?<=(?:what|which) (?:JJ|NN)? NN) can i (?!{_ACTIVE_ONLY}) {_VERB}"
        f"(?=END|for|to|at|when) {_NO_COORDINATION}",
        "can be {VB:VBN}",
    ),
    _create_rule(
        f"{_WHICH_PLURAL} do you (?={_PROVIDE}) (?P<VB>_) {_NO_COORDINATION}", "are {VB:VBN}"
    ),
    _create_rule(
        f"{_WHICH_PLURAL} are (?={_PROVIDED}) (?P<VBN>_) (?=END|for) {_NO_COORDINATION}",
        "do you {VBN:VB}",
    ),
    _create_rule(
        f"{_START} do you (?={_PROVIDE}) (?P<VB>_) (?P<object>(?:JJ|NN){{0,2}} NNS) (?=END|for)",
        "are {object} {VB:VBN}",
    ),
    _create_rule(
        f"{_START} {_NO_COORDINATION} (?P<wh>how|where|when)? can i (?!{_ACTIVE_ONLY}) {_VERB}"
        f"{_OBJECT}",
        "{wh} can {object} be {VB:VBN}",
    ),
    _create_rule(
        f"{_START} {_NO_COORDINATION} how do i (?!{_ACTIVE_ONLY}) {_VERB} {_OBJECT}",
        "how can {object} be {VB:VBN}",
    ),
    _create_rule(
        f"{_START} {_NO_COORDINATION} is it possible to (?!{_ACTIVE_ONLY}) {_VERB} {_OBJECT}",
        "can {object} be {VB:VBN}",
    ),
)

# Verbs for which the negated simple present and progressive report the same state.
_PROCESS_VERBS = """work show appear load open accept respond update connect function start let
    allow match sync print run display charge play turn recognize recognise"""
_PROCESS = _join_alternatives(_PROCESS_VERBS)
_PROCESS_GERUND = _join_alternatives(
    """working showing appearing loading opening accepting responding updating connecting
    functioning starting letting allowing matching syncing printing displaying"""
)
# Verbs for which the negated past and present perfect report the same result.
_RESULT = _join_alternatives("arrive receive come show appear change update complete finish reach")
_RESULT_PARTICIPLE = _join_alternatives(
    "arrived received gotten come shown appeared changed updated gone reached"
)
_ASPECT = (
    _create_rule(
        f"(?:isn't|is not) (?={_PROCESS_GERUND}) (?P<VBG>_) {_NO_TIME}",
        "doesn't {VBG:VB}", "won't {VBG:VB}",
    ),
    _create_rule(
        f"(?:aren't|are not) (?={_PROCESS_GERUND}) (?P<VBG>_) {_NO_TIME}", "don't {VBG:VB}"
    ),
    _create_rule(
        f"(?<=why) (?:isn't (?P<subject>{_SINGULAR})|is (?P<subject>{_SINGULAR}) not)"
        f"(?={_PROCESS_GERUND}) (?P<VBG>_) {_NO_COORDINATION}",
        "doesn't {subject} {VBG:VB}", "won't {subject} {VBG:VB}",
    ),
    _create_rule(
        f"(?:doesn't|does not) (?={_PROCESS}) (?P<VB>_) {_NO_COORDINATION}", "isn't {VB:VBG}"
    ),
    _create_rule(
        f"(?<=(?:^|but|and|,) {_SINGULAR}) (?:won't|will not) (?={_PROCESS}) (?P<VB>_)"
        f"{_NO_COORDINATION}",
        "isn't {VB:VBG}",
    ),
    _create_rule(
        f"(?<=why) (?:doesn't|won't) (?P<subject>{_SINGULAR}) (?={_PROCESS}) (?P<VB>_)"
        f"{_NO_COORDINATION}",
        "isn't {subject} {VB:VBG}",
    ),
    _create_rule(
        f"(?<!still|MD|to) (?:hasn't|haven't|(?:has|have) not)"
        f"(?={_RESULT_PARTICIPLE}) (?P<VBN>_) {_NO_TIME}",
        "didn't {VBN:VB}",
    ),
    _create_rule(
        f"(?<=why) (?:hasn't|haven't) {_SUBJECT} (?={_RESULT_PARTICIPLE}) (?P<VBN>_) {_NO_TIME}",
        "didn't {subject} {VBN:VB}",
    ),
    _create_rule(
        f"(?<={_NO_EARLIER_CLAUSE} i) (?:didn't|did not) (?={_RESULT}) (?P<VB>_) {_NO_TIME}",
        "haven't {VB:VBN}",
    ),
    _create_rule(
        f"(?<={_NO_EARLIER_CLAUSE} {_SINGULAR}) (?:didn't|did not) (?={_RESULT}) (?P<VB>_)"
        f"{_NO_TIME}",
        "hasn't {VB:VBN}",
    ),
    _create_rule(
        f"{_START} (?:i have|i've) (?!been|had|got|gotten|seen|read|used) (?=VBN) (?P<VBN>_)"
        f"(?={_DETERMINER}) {_NO_TIME}",
        "i {VBN:VBD}",
    ),
    _create_rule(
        f"(?<=^ {_SINGULAR}) has (?!been|had|got|gotten|gone) (?=VBN|VBD) (?P<VBN>_) (?=END)",
        "{VBN:VBD}",
    ),
    _create_rule(f"(?<=^ {_SINGULAR}) has been (?=VBN {_NO_TIME})", "was"),
    _create_rule(f"(?<=^ {_SINGULAR}) was (?=VBN END)", "has been"),
    _create_rule(f"(?<=^ {_SINGULAR}) (?:wasn't|was not) (?=VBN END)", "hasn't been"),
)  # fmt: skip

# Nouns that take "to" with an infinitive and "for" with a gerund alike.
_PURPOSE_NOUN = _join_alternatives(
    "fee fees charge charges cost costs price process procedure steps requirements instructions"
)
_PURPOSE = f"(?<=(?:DT|there) (?:JJ)?) (?P<noun>{_PURPOSE_NOUN})"
_TRY = _join_alternatives("tried started began")
_COMPLEMENTS = (
    _create_rule(f"{_PURPOSE} to (?=VB) {_VERB} {_NO_COORDINATION}", "{noun} for {VB:VBG}"),
    _create_rule(f"{_PURPOSE} for (?=VBG) (?P<VBG>_) {_NO_COORDINATION}", "{noun} to {VBG:VB}"),
    _create_rule(f"(?<=a|any|another) way to (?=VB) {_VERB} {_NO_COORDINATION}", "way of {VB:VBG}"),
    _create_rule(f"(?P<verb>{_TRY}) to {_VERB} (?!_* (?:and|or) VB)", "{verb} {VB:VBG}"),
    _create_rule(
        f"(?P<verb>{_TRY}) (?=VBG) (?P<VBG>_) (?!_* (?:and|or) VBG)", "{verb} to {VBG:VB}"
    ),
    _create_rule(
        f"need help (?:with)? (?=VBG) (?P<VBG>_) {_NO_COORDINATION}", "need help to {VBG:VB}"
    ),
    _create_rule(
        f"(?<=(?:^|why|MD|do|did|was|am) i _+) (?<!and|but|so|that)"
        f"(?P<when>when|after|while|before) i"
        f"(?!was|had|did|got|saw|first) (?=VBD) (?P<VBD>_) {_NO_COORDINATION}",
        "{when} {VBD:VBG}",
    ),
    _create_rule(
        f"{_START} i (?:want|would like) to (?!know|say|see|thank|like|love|give) {_VERB}"
        f"{_NO_COORDINATION}",
        "i am interested in {VB:VBG}", "i'm looking to {VB}",
    ),
    _create_rule(
        "(?<=think|noticed|believe|said|says|realized|see|seems|hope|know) that"
        "(?P<subject>i|you|we|they|there|my)",
        "{subject}",
    ),
)  # fmt: skip

# The short remainder of a question, without a clause of its own.
_REST = """(?P<rest>(?:(?!and|or|but|if|when|that|because|please|MD|is|are|i|you) _){1,7})
    (?=QUESTION)"""
_GERUND_SUBJECTS = (
    _create_rule(
        f"{_START} (?:can i|is it possible to|am i able to) (?!ask) {_VERB} {_REST}",
        "is {VB:VBG} {rest} possible", "is {VB:VBG} {rest} an option",
    ),
    _create_rule(
        f"{_START} do i (?:need|have) to {_VERB} {_REST}", "is {VB:VBG} {rest} necessary"
    ),
    _create_rule(
        f"{_START} how long (?P<aux>does|will) it take to (?!get|receive) {_VERB} {_REST}",
        "how long {aux} {VB:VBG} {rest} take",
    ),
    _create_rule(
        f"{_START} how much does it cost to {_VERB} {_NO_COORDINATION}",
        "what is the cost of {VB:VBG}",
    ),
    _create_rule(
        f"(?<=you (?:please)?|^ please) help me (?:to)? (?!understand|out|figure|get) (?=VB)"
        f"{_VERB} {_NO_COORDINATION}",
        "help me with {VB:VBG}",
    ),
    _create_rule(
        f"(?<=am|i'm|is|are|was) having (?:trouble|problems|difficulty) (?=VBG) (?P<VBG>_)"
        f"{_NO_COORDINATION}",
        "struggling to {VBG:VB}",
    ),
)  # fmt: skip

# In a general question, these name a kind of thing, so that either number serves.
_GENERIC_SINGULAR = "(?:a|an) (?P<modifier>JJ|NN)? (?!lot|bit|while|few|couple) (?=NN) (?P<NN>_)"
_NUMBER = (
    _create_rule(
        f"(?<=^ how (?:long|much)) does {_GENERIC_SINGULAR} (?=take|cost|last|usually)",
        "do {modifier} {NN:NNS}",
    ),
    _create_rule(
        f"(?<=^ how long does it (?:RB)? take for) {_GENERIC_SINGULAR} (?=to) (?!_* (?:it|its))",
        "{modifier} {NN:NNS}",
    ),
    _create_rule(
        f"(?<=^ (?:is|are|do|what|how) _* {_PURPOSE_NOUN} for) {_GENERIC_SINGULAR} (?=QUESTION)",
        "{modifier} {NN:NNS}",
    ),
    _create_rule(
        f"{_START} what is the (?P<modifier>NN)? (?=fee|charge|cost|limit) (?P<NN>_) (?=for|to)",
        "what are the {modifier} {NN:NNS}",
    ),
    _create_rule(
        f"{_START} is there (?:a|an|any) (?P<adjective>JJ)? (?!way|chance|point) (?=NN) (?P<NN>_)"
        f"(?={_PREPOSITION}|QUESTION)",
        "are there any {adjective} {NN:NNS}",
    ),
    _create_rule(
        f"{_START} are there (?:any)? (?=fees|charges|costs|limits|discounts) (?P<NNS>_)"
        f"(?={_PREPOSITION}|QUESTION)",
        "is there any {NNS:NN}",
    ),
)  # fmt: skip

RULES = (*_QUESTIONS, *_VOICE, *_ASPECT, *_COMPLEMENTS, *_GERUND_SUBJECTS, *_NUMBER)
