from .api import attack as attack
from .engine.interfaces import CandidateSource as CandidateSource
from .engine.interfaces import Constraint as Constraint
from .engine.interfaces import Recipe as Recipe
from .engine.interfaces import Search as Search
from .engine.result import Result as Result
from .engine.scheduler import ask as ask
from .errors import SynbaError as SynbaError
from .index.lookup import CandidateIndex as CandidateIndex
from .recipes.registry import choose_recipe as choose_recipe
from .runs.results import Results as Results
from .runs.scorer import CandidateScorer as CandidateScorer
from .text.variant import Candidate as Candidate

__version__: str
