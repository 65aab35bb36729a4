"""Words whose replacement changes a sentence's logic rather than its wording."""

NUMBER_WORDS = frozenset(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty
    ninety hundred thousand million billion trillion""".split()
)

NEGATIONS = frozenset(
    """no not nor never neither none nobody nothing nowhere cannot without hardly barely scarcely
    rarely seldom""".split()
)

QUANTIFIERS = frozenset(
    """all any both each either every few fewer fewest half least less lot lots many more most
    much several some enough little bit plenty couple dozen dozens hundreds thousands millions
    billions first second third last next once twice always ever often sometimes usually only
    just even almost nearly another else anybody anyone anything everybody everyone everything
    somebody someone something""".split()
)

_OTHER_FUNCTION_WORDS = frozenset(
    """can could may might must shall should will would ought though although however whether
    unless despite except yet still rather instead also well like unlike upon onto toward towards
    within among amid across along around behind beyond beside besides near past per since till
    via away back apart aside ahead going used""".split()
)

PARTICLES = frozenset(
    "up down out off on in over away back through around along apart across by ahead".split()
)

FUNCTION_WORDS = NEGATIONS | QUANTIFIERS | _OTHER_FUNCTION_WORDS

# The stop list that Jin et al. (2020) published with TextFooler.
TEXTFOOLER_STOP_WORDS = frozenset(
    """a about above across after afterwards again against ain all almost alone along already also
    although am among amongst an and another any anyhow anyone anything anyway anywhere are aren
    aren't around as at back been before beforehand behind being below beside besides between
    beyond both but by can cannot could couldn couldn't d didn didn't doesn doesn't don don't down
    due during either else elsewhere empty enough even ever everyone everything everywhere except
    first for former formerly from hadn hadn't hasn hasn't haven haven't he hence her here
    hereafter hereby herein hereupon hers herself him himself his how however hundred i if in
    indeed into is isn isn't it it's its itself just latter latterly least ll may me meanwhile
    mightn mightn't mine more moreover most mostly must mustn mustn't my myself namely needn
    needn't neither never nevertheless next no nobody none noone nor not nothing now nowhere o of
    off on once one only onto or other others otherwise our ours ourselves out over per please s
    same shan shan't she she's should've shouldn shouldn't somehow something sometime somewhere
    such t than that that'll the their theirs them themselves then thence there thereafter thereby
    therefore therein thereupon these they this those through throughout thru thus to too toward
    towards under unless until up upon used ve was wasn wasn't we were weren weren't what whatever
    when whence whenever where whereafter whereas whereby wherein whereupon wherever whether which
    while whither who whoever whole whom whose why with within without won won't would wouldn
    wouldn't y yet you you'd you'll you're you've your yours yourself yourselves""".split()
)
