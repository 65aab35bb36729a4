"""Options that several commands take. Their names are the fields of `Settings`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from synba_index import defaults
from synba_index.cli.base import COUNT, EXISTING_DIRECTORY, EXISTING_FILE

if TYPE_CHECKING:
    from synba_index.hardening.config import TrainingConfig
    from synba_index.runs.settings import Settings

Decorator = Callable[[Any], Any]


def group(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


_POSITIVE = click.FloatRange(0, min_open=True)
# The fields of `ModelOptions`, apart from the device and trust_remote_code.
model_interface = group(
    click.option(
        "--classes",
        metavar="A,B,...",
        help="The class names, for a zero-shot model, an LLM, or a model that returns numbers.",
    ),
    click.option(
        "--prompt",
        metavar="FILE",
        help="An LLM's prompt with {text}, or a zero-shot hypothesis with {class}.",
    ),
    click.option("--multi-label", is_flag=True, help="The model gives each text a set of labels."),
    click.option(
        "--threshold",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        help=f"The probability above which a label applies.  [default: {defaults.THRESHOLD}]",
    ),
    click.option(
        "--api",
        type=click.Choice(defaults.APIS),
        help="The protocol of a --model URL. The key comes from SYNBA_API_KEY.  [default: json]",
    ),
    click.option("--model-name", metavar="NAME", help="For --api openai: the model to request."),
    click.option(
        "--request-template",
        metavar="JSON",
        help="For --api json: the body or its file, with {text} or {texts}.  "
        '[default: {"text": "{text}"}]',
    ),
    click.option(
        "--response-path",
        metavar="PATH",
        help="For --api json: where the answer is, such as result.intent or predictions[*].label.",
    ),
    click.option(
        "--max-total-queries",
        type=COUNT,
        help="Stop after sending the model N texts. Rerun the command to continue.",
    ),
    click.option("--batch-size", type=COUNT, help="The maximum number of texts in one call."),
    click.option(
        "--rate-limit", type=_POSITIVE, metavar="PER_SECOND", help="The maximum rate of calls."
    ),
    click.option(
        "--concurrency", type=COUNT, default=defaults.CONCURRENCY, help="Parallel HTTP requests."
    ),
    click.option(
        "--timeout",
        type=_POSITIVE,
        default=defaults.TIMEOUT_SECONDS,
        metavar="SECONDS",
        help="For each HTTP request.",
    ),
)


def model_source(help: str, required: bool = True) -> Decorator:
    return group(
        click.option("--model", required=required, metavar="NAME", help=help),
        click.option(
            "--trust-remote-code", is_flag=True, help="Let the model run code of its own."
        ),
    )


def model(required: bool = True) -> Decorator:
    help = "A Hugging Face name or directory, file.py:name, a .joblib file, or a URL."
    return group(model_source(help, required), model_interface)


def data(required: bool = True, label: Decorator | None = None) -> Decorator:
    return group(
        click.option(
            "--data",
            required=required,
            metavar="FILE",
            help="CSV, TSV, JSON, JSON Lines, Parquet, xlsx, text, or a Hugging Face data set.",
        ),
        click.option(
            "--text-column",
            "text_columns",
            multiple=True,
            metavar="C",
            help="The text; twice for a pair.",
        ),
        label or click.option("--label-column", metavar="C", help="The label, or 'none'."),
        click.option(
            "--no-header", is_flag=True, help="The first row is data. Columns are numbered from 1."
        ),
        click.option("--split", help="The split of a Hugging Face data set."),
        click.option("--limit", type=COUNT, help="Take the first N rows."),
        click.option("--sample", type=COUNT, help="Take N rows at random."),
        click.option(
            "--seed",
            type=click.IntRange(min=0),
            default=0,
            help="For the sample and all other random choices.",
        ),
    )


label_map = click.option(
    "--label-map",
    multiple=True,
    metavar="DATA=MODEL,...",
    help="Pair the data's labels with the model's.",
)
recipe = click.option(
    "--recipe",
    default=defaults.RECIPE,
    metavar="NAME",
    help=f"{', '.join(defaults.RECIPES)}, or file.py:name.",
)
weights = click.option(
    "--weights",
    metavar="MLM,THESAURUS,EMBEDDING",
    help="The score's weights, or a directory from synba calibrate.",
)
index = click.option("--index", type=EXISTING_FILE, help="An index of your own.")
mlm = click.option("--mlm", default=defaults.MLM, metavar="NAME", help="The masked language model.")
nli_model = click.option(
    "--nli-model", default=defaults.NLI_MODEL, metavar="NAME", help="The entailment model."
)
device = click.option(
    "--device", metavar="D", help="cpu, cuda or cuda:N.  [default: a GPU if there is one]"
)
language_model = click.option(
    "--language-model",
    default=defaults.LANGUAGE_MODEL,
    metavar="NAME",
    help="The model for perplexity.",
)

user_text = group(
    click.option(
        "--synonyms",
        type=EXISTING_FILE,
        help="Your own swaps: a table with the columns phrase and replacement.",
    ),
    click.option(
        "--corpus",
        type=EXISTING_FILE,
        help="More of your text, with or without labels, to learn the domain from.",
    ),
)
editing = group(
    user_text,
    click.option(
        "--protect", multiple=True, metavar="WORD,...", help="Words or phrases never to edit."
    ),
    click.option(
        "--frozen-column",
        "frozen_columns",
        multiple=True,
        metavar="C",
        help="The text of a pair not to edit, or 'none'.  [default: the first]",
    ),
)
searching = group(
    click.option(
        "--search",
        metavar="NAME",
        help=f"{', '.join(defaults.SEARCHES)}, or file.py:name.  [default: the recipe's]",
    ),
    click.option("--target", metavar="LABEL", help="Count only flips to this class."),
    click.option("--query-budget", type=COUNT, help="The maximum number of queries per row."),
    click.option("--generator", type=EXISTING_DIRECTORY, help="For the lexiguard recipe."),
)
auxiliary_models = group(
    index,
    mlm,
    click.option(
        "--sentence-model",
        default=defaults.SENTENCE_MODEL,
        metavar="NAME",
        help="The sentence encoder.",
    ),
    nli_model,
    device,
    click.option(
        "--full-precision",
        is_flag=True,
        help="Do not screen with int8 or float16 copies of models.",
    ),
)
cluster = group(
    click.option(
        "--workers",
        type=COUNT,
        help="Attack in N processes.  [default: 1, or enough to fill a GPU]",
    ),
    click.option("--ray-address", metavar="ADDRESS", help="Join this running Ray cluster."),
)


def parse_settings(options: dict[str, Any]) -> Settings:
    from synba_index.data.labels import parse_label_map
    from synba_index.runs.settings import Settings, parse_weights

    protect = [word.strip() for entry in options.get("protect", ()) for word in entry.split(",")]
    parsed: dict[str, Any] = {
        "label_map": parse_label_map(options.get("label_map", ())),
        "protect": list(filter(None, protect)),
        "weights": parse_weights(options["weights"]) if options.get("weights") else None,
    }
    return Settings(**options | parsed)


def training(epochs: int, learning_rate: float) -> Decorator:
    return group(
        click.option("--epochs", type=COUNT, default=epochs),
        click.option("--learning-rate", type=_POSITIVE, default=learning_rate),
        click.option("--batch-size", type=COUNT, default=32),
    )


def parse_training_config(options: dict[str, Any]) -> TrainingConfig:
    """Removes the training options from `options`."""
    from synba_index.hardening.config import TrainingConfig

    return TrainingConfig(*map(options.pop, ("epochs", "learning_rate", "batch_size")))
