"""Default settings, apart so that `--help` can show them without loading torch."""

RECIPE = "synba"
MLM = "google-bert/bert-base-uncased"
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
NLI_MODEL = "cross-encoder/nli-deberta-v3-base"
VERIFIER_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
LANGUAGE_MODEL = "openai-community/gpt2"
DEMO_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MAX_TEXT_LENGTH = 50_000
RECIPES = (
    "synba", "synba-offline", "synba-2022", "textfooler", "bae", "bert-attack", "a2t", "pwws",
    "alzantot", "deepwordbug", "textbugger", "lexiguard",
)  # fmt: skip
SEARCHES = ("ranked", "beam", "greedy", "genetic", "exhaustive")
# Queries per row for the exhaustive search.
EXHAUSTIVE_QUERY_BUDGET = 100
APIS = ("json", "tei", "openai")
BATCH_SIZE = 256
CONCURRENCY = 4
TIMEOUT_SECONDS = 60.0
THRESHOLD = 0.5
