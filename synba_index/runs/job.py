"""One model, one data set and one recipe, validated and ready to run."""

import json
import time
from collections import Counter
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import closing, suppress
from copy import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from synba_index import __version__
from synba_index.data.dataset import Dataset
from synba_index.engine.engine import Engine
from synba_index.engine.result import Result, to_fields
from synba_index.errors import SynbaError
from synba_index.reporting.records import RunMetadata
from synba_index.runs.engine_factory import build_engine, learn_domain, open_ledger
from synba_index.runs.executors.blocks import BlockExecutor, EngineArguments
from synba_index.runs.executors.gpu_workers import add_gpu_workers
from synba_index.runs.executors.processes import ProcessExecutor
from synba_index.runs.executors.ray_cluster import RayExecutor
from synba_index.runs.fingerprint import compute_fingerprint, describe_settings
from synba_index.runs.probes import (
    Probe,
    has_rescaled_scores,
    has_same_scores,
    probe_victim,
    repeats_local_results,
    repeats_results,
)
from synba_index.runs.run_directory import REPORT_FILE, RESULTS_FILE, SUMMARY_FILE, RunDirectory
from synba_index.runs.settings import Settings
from synba_index.utils.hashing import compute_content_digest, hash_text
from synba_index.utils.output_directory import find_changed_settings
from synba_index.utils.progress import ProgressCallback
from synba_index.victims.errors import OutageError, QueryLimitError, VictimUnavailableError
from synba_index.victims.function import FunctionVictim
from synba_index.victims.options import get_endpoint_identity, get_model_name, is_url

_SAVE_INTERVAL_SECONDS = 5
# Of max_total_queries, so that the checks leave most of it to the attack.
_MAX_CHECK_FRACTION = 0.2
_DEFAULT_PARENT = Path("synba-runs")


class Job:
    def __init__(
        self, model: Any, data: Any, settings: Settings, cache_directory: Path | None = None
    ) -> None:
        """A local model is loaded and checked here, and an endpoint on first use.

        An endpoint's responses persist in `cache_directory`, or else in the run's directory.
        """
        self.dataset = data if isinstance(data, Dataset) else settings.open_dataset(data)
        self.model, self.settings = model, learn_domain(settings, self.dataset)
        if settings.ray_address and settings.is_metered(model):
            raise SynbaError(
                "A Ray cluster cannot share a response cache, --max-total-queries or --rate-limit. "
                "Use --workers instead of --ray-address."
            )
        self._cache_directory = cache_directory
        self._executor: Engine | BlockExecutor | None = None
        if not is_url(model):
            self._executor = self.engine

    def offer_cache_directory(self, path: Path) -> None:
        """Call this before anything queries the model. An earlier directory has precedence."""
        self._cache_directory = self._cache_directory or path

    @cached_property
    def engine(self) -> Engine:
        engine = build_engine(*self._arguments)
        engine.tools.load_named()
        self.dataset.match_labels(engine.victim.labels, self.settings.label_map)
        if not self.settings.label_map:
            self.dataset.check_label_order(engine.victim, self._get_check_query_limit())
        return engine

    @cached_property
    def classes(self) -> list[str]:
        """The names of the results' class indices. It grows if the victim's classes are open."""
        return list(self.engine.victim.labels)

    def iterate_results(
        self, completed_ids: Collection[int] = (), *, allow_incomplete: bool = False
    ) -> Generator[Result]:
        """Attack the other rows, and yield their results in order of completion.

        With `allow_incomplete`, reaching `max_total_queries` ends the results without an error.
        """
        self._executor = self.engine
        if self._arguments.ledger:
            _ = self._probe  # now, while the limit on queries still allows it
        row_count = self.dataset.row_count - len(completed_ids)
        arguments = self._arguments
        if self.settings.ray_address is None and self.settings.workers is None:
            arguments = add_gpu_workers(arguments, self.engine, row_count)
        if row_count and self.settings.ray_address:
            self._executor = RayExecutor(arguments, row_count)
        elif row_count and arguments.settings.workers:
            self._executor = ProcessExecutor(arguments, row_count)
        rows = (row for row in self.dataset.iter_rows() if row.id not in completed_ids)
        try:
            with closing(self._executor.run(rows)) as results:
                for result in results:
                    if self.engine.victim.has_open_classes:
                        self._renumber_classes(result, self._executor.labels)
                    yield result
        except QueryLimitError:
            if not allow_incomplete:
                raise
        except OutageError as error:
            raise ConnectionError(str(error)) from None

    def run(
        self,
        directory: RunDirectory,
        on_progress: ProgressCallback = lambda _: None,
        *,
        allow_incomplete: bool = False,
    ) -> None:
        """Attack the rows that `directory` lacks or must retry. The caller holds its lock."""
        self.offer_cache_directory(directory.path)
        completed_ids = self._create_or_resume(directory)
        previous = directory.read_record()
        save_time, class_count = time.monotonic() + _SAVE_INTERVAL_SECONDS, len(previous.classes)

        def save_progress() -> None:
            directory.update_record(
                seconds=Counter(previous.seconds) + Counter(self._get_seconds()),
                usage=self._compute_total_usage(directory, previous.usage),
                classes=self.classes,
            )

        on_progress(len(completed_ids))
        results = self.iterate_results(completed_ids, allow_incomplete=allow_incomplete)
        try:
            with directory.append_results() as append_result, closing(results):
                for completed_count, result in enumerate(results, len(completed_ids) + 1):
                    # A new class is stored before any result that refers to it.
                    if time.monotonic() > save_time or len(self.classes) > class_count:
                        save_progress()
                        save_time = time.monotonic() + _SAVE_INTERVAL_SECONDS
                        class_count = len(self.classes)
                    append_result(result)
                    on_progress(completed_count)
        finally:
            # On a full disk, this must not replace the first error.
            with suppress(OSError, VictimUnavailableError):
                save_progress()
        directory.sort_results()

    @cached_property
    def _arguments(self) -> EngineArguments:
        return EngineArguments(
            self.model, self.settings, self.dataset.columns.texts, self.dataset.sample_texts,
            self.dataset.get_known_classes(self.settings.label_map),
            open_ledger(self.model, self.settings, self._cache_directory),
        )  # fmt: skip

    @cached_property
    def _probe(self) -> Probe:
        samples = self.settings.select_samples(self.model, self.dataset.sample_texts)
        return probe_victim(self.engine.victim, samples)

    def _get_check_query_limit(self) -> int | None:
        """The most queries for one check before the attack."""
        limit = self.settings.max_total_queries
        return limit and int(limit * _MAX_CHECK_FRACTION)

    def _get_seconds(self) -> dict[str, float]:
        return (self._executor or self.engine).seconds

    def _compute_total_usage(
        self, directory: RunDirectory, previous: Mapping[str, int]
    ) -> dict[str, int]:
        if (ledger := self._arguments.ledger) is None:
            return dict(previous)
        # The run's own ledger also has the requests of commands that were killed.
        if ledger.path.parent.samefile(directory.path):
            return ledger.get_usage(all_commands=True)
        return {key: previous.get(key, 0) + count for key, count in ledger.get_usage().items()}

    def _renumber_classes(self, result: Result, names: Sequence[str]) -> None:
        """Each process numbers new classes in the order in which they occur."""
        if names != self.classes[: len(names)]:
            self.classes += [name for name in names if name not in self.classes]
            result.renumber_classes(list(map(self.classes.index, names)))

    def describe(self) -> RunMetadata:
        """The metadata without content digests, which only a stored run needs."""
        engine, probe = self.engine, self._probe
        settings = describe_settings(self.settings, engine.recipe)
        # The resolved values replace the user's spelling of them.
        del settings["frozen_columns"]
        settings |= {
            "target": engine.target,
            "frozen_fields": engine.frozen_fields,
            "query_budget": engine.query_budget,
        }
        return RunMetadata(
            model=get_model_name(self.model),
            data=Path(self.dataset.table.name).name,
            rows=self.dataset.row_count,
            classes=list(self.classes),
            missing_classes=[engine.victim.labels[i] for i in self.dataset.get_missing_classes()],
            labelled=self.dataset.columns.label is not None,
            device=str(engine.tools.device),
            settings=settings,
            versions={"synba": __version__}
            | {name: version(name) for name in ("torch", "transformers")},
            seconds=self._get_seconds(),
            usage=engine.victim.get_usage(),
            behaviour=probe.log_probs,
            probes_varied=probe.varied,
        )

    @cached_property
    def metadata(self) -> RunMetadata:
        """The metadata whose `settings` are the complete fingerprint."""
        metadata = self.describe()
        name = str(self.model) if isinstance(self.model, str | Path) else ""
        content_digest = compute_content_digest(name) if name and not is_url(name) else ""
        name = get_endpoint_identity(name) if is_url(name) else name
        model_digest, _, dependency_digest = content_digest.partition("+")
        fingerprint = compute_fingerprint(self.settings, self.engine.recipe)
        metadata.settings |= {key: value for key, value in fingerprint.items() if "digest" in key}
        metadata.settings |= {
            "model_digest": model_digest or name,
            "model_dependency_digest": dependency_digest,
            "data_digest": self.dataset.digest(),
        }
        return metadata

    def find_default_directory(self) -> Path:
        """The same command gets the same directory, and so resumes."""
        if is_url(self.model):  # The directory holds the cache, so it precedes every request.
            settings = compute_fingerprint(self.settings)
            settings |= {
                "model": get_endpoint_identity(self.model),
                "data": self.dataset.compute_raw_digest(),
            }
        else:
            settings = self.metadata.settings
        prefix = f"{Path(self.dataset.table.name).stem}-{settings['recipe']}-"
        digest = hash_text(json.dumps(settings))[:8]
        path = _DEFAULT_PARENT / f"{prefix}{digest}"
        if not path.exists() and not is_url(self.model):
            # A run of an older format is named after the digest of fewer settings.
            for other_path in sorted(_DEFAULT_PARENT.glob("*")):
                if other_path.name.startswith(prefix):
                    with suppress(SynbaError):
                        stored = RunDirectory(other_path).read_record()
                        if not find_changed_settings(stored.settings, settings):
                            return other_path
        return path

    def _create_or_resume(self, directory: RunDirectory) -> set[int]:
        """Write the record, delete the rows to redo, and return the ids of the others."""
        stored = directory.read_record() if directory.record_path.exists() else self.metadata
        directory.check_writable(RESULTS_FILE, SUMMARY_FILE, REPORT_FILE)
        metadata = replace(self.metadata, files=stored.files, seconds={})
        metadata.usage = stored.usage if directory.record_path.exists() else {}
        completed_ids, redo_ids = set[int](), set[int]()
        if any(not result.retryable for result in directory.read_results()):
            self._check_same_job(directory, stored)
            metadata.seconds = stored.seconds
            if self.engine.victim.has_open_classes:
                self.classes = list(dict.fromkeys([*stored.classes, *self.classes]))
                metadata.classes = list(self.classes)
            metadata.behaviour = metadata.behaviour or stored.behaviour
        for result in directory.read_results():
            is_valid = not result.retryable and (stored.verified or self._verify_result(result))
            (completed_ids if is_valid else redo_ids).add(result.id)
        if redo_ids:
            directory.sort_results(dropped_ids=redo_ids)
        if len(completed_ids) == self.dataset.row_count:
            metadata.quality, metadata.transfer = stored.quality, stored.transfer
        directory.write_record(metadata)
        return completed_ids

    def _check_same_job(self, directory: RunDirectory, stored: RunMetadata) -> None:
        directory.check_settings(stored.settings, self.metadata.settings)
        scores = stored.behaviour, self.metadata.behaviour
        is_same_model = has_same_scores(*scores) or (
            not stored.verified
            and has_rescaled_scores(*scores, self.engine.victim, directory.read_results())
        )
        if is_same_model and is_url(self.model):
            is_same_model = self._is_same_deployment(directory, stored)
        elif is_same_model and stored.verified and not self._arguments.ledger:
            victim = self.engine.victim
            is_same_model = not isinstance(victim, FunctionVictim) or repeats_local_results(
                victim, directory.read_results(), stored.classes
            )
        directory.check_settings({"model": True}, {"model": is_same_model})

    def _is_same_deployment(self, directory: RunDirectory, stored: RunMetadata) -> bool:
        """The probes came from the cache, so this confirms a few stored findings again."""
        results = directory.read_findings()
        statuses = Counter(r.status for r in directory.read_results() if not r.retryable)
        # Without this, a finished run with no finding would pass for any later model.
        if not statuses["succeeded"] and statuses.total() == stored.rows:
            results = (result for result in directory.read_results() if result.status != "error")
        query_limit = self._get_check_query_limit()
        return repeats_results(self.engine.victim, results, stored.classes, query_limit)

    def _verify_result(self, result: Result) -> bool:
        """Whether the model repeats the predictions that a row of format 1 stores."""
        if result.status == "error":
            return True
        expected = {to_fields(result.original): result.original_prediction}
        if result.adversarial is not None:
            expected[to_fields(result.adversarial)] = result.adversarial_prediction
        try:
            predictions = self.engine.victim.verify(list(expected))
        except SynbaError:
            raise
        except Exception as error:
            raise OSError(
                f"The model failed on row {result.id} of the stored run ({error!r})"
            ) from error
        return [prediction.class_index for prediction in predictions] == list(expected.values())
