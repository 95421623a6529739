"""Train a foresight model from a recipe: read, get guides, train, calibrate, save."""

import contextlib
import logging
import math
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from huggingface_hub.errors import StrictDataclassError
from transformers import TrainerState, TrainingArguments, set_seed

from .. import renderers
from ..aligner import Aligner
from ..batching import batches
from ..corpus import write_aligned
from ..errors import InputError
from ..foresight.checkpoints import last_checkpoint
from ..foresight.config import ForesightConfig
from ..foresight.model import ForesightModel
from ..foresight.predictor import ForesightPredictor
from ..foresight.tokenizer import ForesightTokenizer
from ..foresight.trainer import ForesightTrainer
from ..formats.output import check_distinct, check_model_destination, output_file
from ..formats.predictions import check_same_words
from ..languages import check_can_go_on
from ..model import with_parent
from ..progress import progress_bar
from ..ranks import gather, rank, world_size
from ..scoring import best_threshold, score
from .corpus import Source, file_digest
from .data import Data, prepare
from .recipe import Recipe, check_keys

logger = logging.getLogger(__name__)

_EPOCHS, _MOST_EPOCHS, _LEAST_STEPS = 15, 30, 300
_EVALUATION_STEPS = 500
_FINE_TUNING_RATE = 1e-3  # at the full rate, a small corpus leaves a trained model worse than it was
_STAMP = "hf_foresight-run.txt"
_PAIRS_A_SECOND = 2000  # to keep time for --links-out


def train_foresight(recipe: Recipe) -> Aligner:
    """Run a recipe, in one process or under `accelerate launch`. The model is saved at `recipe.output`."""
    started = time.monotonic()
    source = Source(recipe)
    _check(recipe, source)
    checkpoints = Path(f"{Path(recipe.output).resolve()}.checkpoints")
    interrupted = last_checkpoint(checkpoints)
    if interrupted and not recipe.resume:
        raise InputError(f"{checkpoints}: holds an interrupted run; go on with --resume, or delete that folder")
    if recipe.resume and not interrupted:
        logger.info("%s: no checkpoint to go on from, so the run starts afresh", checkpoints)
    writes_pharaoh = recipe.links_out and not recipe.segment and rank() == 0
    with tempfile.TemporaryDirectory() as scratch, _kept_if_useful(checkpoints), contextlib.ExitStack() as stack:
        links_file = stack.enter_context(output_file(recipe.links_out, model=recipe.output)) if writes_pharaoh else None
        data = prepare(recipe, source, Path(scratch))
        _check_same_run(recipe, data, checkpoints)
        set_seed(recipe.seed)
        model = _build_model(recipe, source, data)
        model.config.source_lang = source.options.source_lang or model.config.source_lang
        model.config.target_lang = source.options.target_lang or model.config.target_lang
        record = {**data.record, "seed": recipe.seed, "license": recipe.license, "notes": recipe.notes}
        model.config.training = with_parent(record, model.config.training or {})
        trainer = _build_trainer(recipe, source, model, data, checkpoints, time.monotonic() - started)
        trainer.train(resume_from_checkpoint=recipe.resume)
        aligner = _finish(recipe, source, model, data, trainer.state)
        if rank() == 0:
            aligner.save_pretrained(recipe.output)
            if trainer.args.push_to_hub:
                trainer.push_folder(recipe.output, "End of training")
        if recipe.links_out and recipe.segment:  # the offsets need the text as it was written
            write_aligned(
                aligner, source.bitext(source.names[0]), [(recipe.links_out, renderers.json_lines)], (), False
            )
        elif links_file and data.corpus:
            pairs = progress_bar("aligning", data.corpus, total=len(data.corpus.table))
            for batch in batches(pairs, aligner.model.batch_pairs):
                links_file.write(renderers.pharaoh(renderers.AlignedBatch(aligner, aligner.predict(batch))))
        gather(None)
    return aligner


def _check(recipe: Recipe, source: Source) -> None:
    check_keys(recipe.model, [*ForesightConfig.__annotations__, "talk"], "model")
    check_keys(recipe.tokenizer, ("max_words", "min_count", "subwords"), "tokenizer")
    check_keys(recipe.trainer, [item.name for item in fields(TrainingArguments)], "trainer")
    check_distinct(
        [*source.names, recipe.train_target, recipe.links, recipe.eval_gold, recipe.output], [recipe.links_out]
    )
    check_model_destination(recipe.output)
    if recipe.links:
        bitext = source.bitext(source.names[0])
        check_same_words(recipe.links, bitext, compare=bitext.is_rereadable)
    if (
        recipe.segment
        and recipe.links_out
        and (len(source.names) > 1 or not source.bitext(source.names[0]).is_rereadable)
    ):
        raise InputError("--links-out with --segment reads the input twice, so it needs one file, not a pipe")
    if recipe.seed < 0:
        raise InputError("the seed must be at least 0")


@contextlib.contextmanager
def _kept_if_useful(checkpoints: Path) -> Iterator[None]:
    """The checkpoints go when the run succeeds, or when it fails before it has made one. Other files stay."""
    finished = False
    try:
        yield
        finished = True
    finally:
        if rank() == 0 and (finished or not last_checkpoint(checkpoints)):
            with contextlib.suppress(OSError):
                (checkpoints / _STAMP).unlink()  # without it, the folder is not ours
                for checkpoint in checkpoints.glob("checkpoint-[0-9]*"):
                    shutil.rmtree(checkpoint)
                checkpoints.rmdir()
        elif rank() == 0:
            logger.info("the run can go on from %s with --resume", last_checkpoint(checkpoints))


def _check_same_run(recipe: Recipe, data: Data, checkpoints: Path) -> None:
    shape = recipe.model, recipe.tokenizer, recipe.embeddings, recipe.init, data.record, recipe.hard_guides
    links = recipe.links and Path(recipe.links).is_file() and file_digest(recipe.links)
    identity = f"{data.corpus and data.corpus.digest} {links} {recipe.seed} {shape}"
    stamp = checkpoints / _STAMP
    if last_checkpoint(checkpoints) and stamp.exists() and stamp.read_text("utf-8") != identity:
        raise InputError(
            f"{checkpoints}: belongs to a run with another corpus, seed, teacher or model; delete that folder"
        )
    gather(None)
    if rank() == 0:
        checkpoints.mkdir(parents=True, exist_ok=True)
        stamp.write_text(identity, "utf-8")


def _build_model(recipe: Recipe, source: Source, data: Data) -> ForesightModel:
    settings = dict(recipe.model)
    make_config = ForesightConfig.talk if settings.pop("talk", False) else ForesightConfig
    start = Aligner.from_pretrained(recipe.init, device="cpu").model if recipe.init else None
    try:
        if start is not None:
            if not isinstance(start, ForesightPredictor):
                raise InputError(f"{recipe.init}: is no foresight model")
            check_can_go_on(Aligner(start), source.options, source.name, data.pairs)
            return start.network.changed(**settings)
        config = make_config(**settings)
    except StrictDataclassError as error:
        raise InputError(f"model: {error.__cause__ or error}") from None
    config.output_layers = settings.get("output_layers", config.translation_weight > 0)
    if recipe.embeddings:
        from ..foresight.pretrained import model_with_embeddings

        return model_with_embeddings(recipe.embeddings, config, data.pairs, data.linked_words(), **recipe.tokenizer)
    return ForesightModel(config, ForesightTokenizer.train(data.pairs, **recipe.tokenizer))


def _build_trainer(
    recipe: Recipe, source: Source, model: ForesightModel, data: Data, checkpoints: Path, spent: float
) -> ForesightTrainer:
    evaluation = source.gold(recipe.eval_gold) if recipe.eval_gold else data.validation
    changes: dict[str, Any] = {"seed": recipe.seed, "eval_steps": _EVALUATION_STEPS, "save_steps": _EVALUATION_STEPS}
    if recipe.init and not recipe.model:
        changes["learning_rate"] = _FINE_TUNING_RATE
    if evaluation:
        changes |= {"eval_strategy": "steps", "load_best_model_at_end": True, "metric_for_best_model": "aer"}
    changes |= {"hub_model_id": Path(recipe.output).resolve().name, **recipe.trainer}
    changes["eval_steps" if "save_steps" in recipe.trainer else "save_steps"] = recipe.trainer.get(
        "save_steps", changes["eval_steps"]
    )
    if changes.get("dataloader_num_workers") and not data.allows_workers:
        logger.info("the teacher is on a GPU, which a loader's workers cannot use, so this process reads the stream")
        for option in ("num_workers", "persistent_workers", "prefetch_factor", "multiprocessing_context"):
            changes.pop(f"dataloader_{option}", None)
    arguments = ForesightTrainer.arguments(checkpoints, **changes)
    if recipe.max_steps:
        arguments.max_steps = recipe.max_steps
    elif not recipe.trainer.keys() & {"max_steps", "num_train_epochs"}:
        batch = arguments.train_batch_size * arguments.gradient_accumulation_steps * world_size()
        epochs = _MOST_EPOCHS if recipe.max_minutes else _EPOCHS
        arguments.max_steps = max(_LEAST_STEPS, math.ceil(epochs * len(data.rows) / batch))
    minutes = None
    if recipe.max_minutes:
        reserved = 8 + (len(data.rows) / _PAIRS_A_SECOND if recipe.links_out else 0)  # to start Python, and to save
        minutes = gather(max(recipe.max_minutes - (spent + reserved) / 60, 0.1 * recipe.max_minutes))[0]
    return ForesightTrainer(
        model,
        arguments,
        train_dataset=data.rows,
        eval_dataset=evaluation or None,
        teacher=data.teacher,
        freeze_encoder=recipe.freeze_encoder,
        freeze_decoder=recipe.freeze_decoder,
        max_minutes=minutes,
        compile_steps=recipe.compile_steps,
    )


def _finish(recipe: Recipe, source: Source, model: ForesightModel, data: Data, state: TrainerState) -> Aligner:
    """Choose the threshold against the guides of held-out pairs, and record what was measured."""
    planned, steps = max(state.max_steps, state.global_step), state.global_step
    if recipe.half_precision:
        model.half().float()
        model.config.half_precision = True
    predictor = ForesightPredictor(model.eval())
    settings = predictor.settings
    if len(data.validation) >= 20 and settings.method == "threshold" and "threshold" not in recipe.model:
        matrices = predictor.predict([(row["source"], row["target"]) for row in data.validation])
        settings.threshold = best_threshold(list(matrices), data.validation)
    aligner = Aligner(predictor)
    gold: dict[str, Any] = {
        Path(path).name: source.gold(path) for path in [recipe.eval_gold, *recipe.test_gold] if path
    }
    results = []
    for name, rows in {**gold, "the guides of held-out pairs": data.validation}.items():
        if rows:
            results.append({"data": name, **score([item.links for item in aligner.align_pairs(rows)], rows)})
            logger.info("AER %.1f against %s (%d pairs)", 100 * results[-1]["aer"], name, len(rows))
    losses = [entry["loss"] for entry in state.log_history if "loss" in entry]
    settings.training["last_loss"] = round(losses[-1], 3) if losses else None
    settings.training |= {"steps": planned, "stopped_at_step": steps if steps < planned else None, "results": results}
    logger.info("trained for %s steps; saving to %s", f"{steps:,}", recipe.output)
    return aligner
