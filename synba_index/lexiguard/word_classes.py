"""Classes of English words that hold in every domain, such as the words that no edit changes."""

from functools import lru_cache
from itertools import chain

import numpy as np

from synba_index.index.inflection import get_lemmas
from synba_index.index.lexicon import Lexicon, compute_polarity
from synba_index.index.schema import Trait
from synba_index.text.closed_classes import NEGATIONS, NUMBER_WORDS, QUANTIFIERS

_PEOPLE = frozenset(
    """adult aunt baby boy boyfriend brother buddy child colleague cousin coworker customer dad
    daddy daughter everybody family father fella fellow fiance fiancee folk folks friend girl
    girlfriend grandchild granddaughter grandfather grandkid grandma grandmother grandpa
    grandparent grandson guest guy hubby husband infant kid lady man men mom mommy mother mum
    neighbor neighbour nephew newborn niece parent partner people person preschooler relative
    roommate sibling sister son spouse student teen teenager toddler twin uncle wife woman
    women""".split()
)
_PERSON_CLASSES = frozenset("person adult professional relative worker".split())
_TIMES = frozenset(
    """afternoon age anniversary april august autumn birthday century christmas date day decade
    december easter evening february friday halloween holiday hour hr january july june march min
    minute mo moment monday month morning night november october old saturday season second
    september spring summer sunday thanksgiving thursday time today tomorrow tonight tuesday
    wednesday week weekend winter xmas year yesterday young yr""".split()
)
_AMOUNTS = frozenset(
    """amount buck cent centimeter cm cost degree dime dollar euro ft gallon gb gram inch kg kilo
    kilometer lb lbs liter litre mb meter metre mile ml mm money nickel number ounce oz pair penny
    percent pint pound price quart star ton yard""".split()
)
_INVARIANT_LEMMAS = _PEOPLE | _TIMES | _AMOUNTS | NUMBER_WORDS | QUANTIFIERS | NEGATIONS
# These nouns refer to the product without naming it.
PLACEHOLDER_NOUNS = frozenset("product products item items thing things unit units".split())
# These follow "this" in reviews of anything, and are too vague to be a new product.
VAGUE_NOUNS = PLACEHOLDER_NOUNS | frozenset(
    """apparatus brand bundle collection company contraption device edition gadget group kind kit
    model order purchase release review seller set site sort store stuff type version
    website""".split()
)
# In tenths, on VADER's scale. Weaker ratings cover plain words such as "play".
_MIN_VALENCE = 16


@lru_cache(maxsize=100_000)
def is_invariant(word: str, lexicon: Lexicon) -> bool:
    """Whether the lower-case word is a negation, or names a person, a time or an amount."""
    if word.endswith("n't") or any(map(str.isdigit, word)):
        return True
    parts = word.removesuffix("'s").split("-")
    forms = (
        form for part in parts for form in (*get_lemmas(part, lexicon), part.removesuffix("s"))
    )
    return not _INVARIANT_LEMMAS.isdisjoint(forms)


def is_protected(word: str, lexicon: Lexicon) -> bool:
    """Whether a move keeps the lower-case word: an invariant, a function word or a symbol."""
    is_plain = len(word) > 1 and word.replace("-", "").isalpha()
    return not is_plain or word in lexicon.closed_class_words or is_invariant(word, lexicon)


def is_dictionary_word(word: str, lexicon: Lexicon) -> bool:
    """False for names, misspellings and offensive words."""
    traits = _get_traits(word, lexicon)
    return bool(traits & Trait.ENGLISH) and not traits & Trait.OFFENSIVE


def is_replaceable(word: str, lexicon: Lexicon) -> bool:
    return is_dictionary_word(word, lexicon) and not is_protected(word, lexicon)


def may_name_person(word: str, lexicon: Lexicon) -> bool:
    """Whether any sense of the noun is within two WordNet levels of a class of people."""
    parents = lexicon.relations(word, "noun")["hypernyms"]
    grandparents = (lexicon.relations(parent, "noun")["hypernyms"] for parent in parents)
    return not _PERSON_CLASSES.isdisjoint(chain(parents, *grandparents))


def get_polarity(word: str, lexicon: Lexicon) -> int:
    """1 or -1 for a sentiment word, else 0."""
    word_id = lexicon.ids.get(word)
    return 0 if word_id is None else int(_compute_polarities(lexicon)[word_id])


def _get_traits(word: str, lexicon: Lexicon) -> int:
    word_id = lexicon.ids.get(word)
    return 0 if word_id is None else int(lexicon.word_attributes["traits"][word_id])


@lru_cache(maxsize=2)
def _compute_polarities(lexicon: Lexicon) -> np.ndarray:
    attributes = lexicon.word_attributes
    is_listed = attributes["traits"] & (Trait.POSITIVE | Trait.NEGATIVE) > 0
    is_strong = np.abs(attributes["valence"]) >= _MIN_VALENCE
    return np.asarray(compute_polarity(attributes) * (is_listed | is_strong))
