"""`transformers.Trainer` for foresight models."""

import sys
import time
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow.compute
import torch
from datasets import Dataset
from transformers import PrinterCallback, ProgressCallback, Trainer, TrainingArguments

from ..card import write_card
from ..devices import quiet_transformers
from ..errors import InputError
from ..hub import push_folder
from ..matrices import link_lists
from ..scoring import score
from ..symmetrize import choose_links
from . import checkpoints
from .batches import Collator, LengthSampler, Teacher, word_pair
from .model import ForesightModel
from .predictor import ForesightPredictor
from .schedule import Progress, TimeLimit, rate_factor


class ForesightTrainer(Trainer):
    """Trains both directions on length-grouped batches, and evaluates by AER. Checkpoints load as aligners.

    Training rows are described at `Collator`. Evaluation rows have `sure` and `possible`, or `links`.

    Args:
        args: by default `ForesightTrainer.arguments("foresight")`.
        guide_weight, translation_weight: replace those of the model's config.
        teacher: gives guides batch by batch, for streamed data.
        max_minutes: fit the schedule to this time, if the steps of `args` would take longer.
        compile_steps: a backend of `torch.compile` for the decoder's step, such as `inductor` on a GPU.
    """

    def __init__(
        self,
        model: ForesightModel,
        args: TrainingArguments | None = None,
        *,
        guide_weight: float | None = None,
        translation_weight: float | None = None,
        freeze_encoder: bool = False,
        freeze_decoder: bool = False,
        teacher: Teacher | None = None,
        max_minutes: float | None = None,
        compile_steps: str | None = None,
        **options: Any,
    ) -> None:
        model.tokenizer = options.pop("processing_class", None) or model.tokenizer
        if model.tokenizer is None:
            raise InputError("the model needs its tokenizer: ForesightModel(config, ForesightTokenizer.train(pairs))")
        weights = {"guide_weight": guide_weight, "translation_weight": translation_weight}
        model.config.update({name: weight for name, weight in weights.items() if weight is not None})
        model.freeze(freeze_encoder, freeze_decoder)
        for direction in model.directions if compile_steps else ():
            direction.compile_step(str(compile_steps))
        args = args or self.arguments("foresight")
        args.remove_unused_columns = False  # the collator reads the columns, not the model
        args.accelerator_config.dispatch_batches = False  # type: ignore[union-attr]  # batches differ in length
        if args.dataloader_num_workers and not args.dataloader_multiprocessing_context and sys.platform == "linux":
            args.dataloader_multiprocessing_context = "fork"  # a stream and its teacher cannot be sent to a new process
        options.setdefault("data_collator", Collator(model.tokenizer, teacher))
        super().__init__(model, args, **options)
        self.network = model
        self.remove_callback(PrinterCallback)
        self.remove_callback(ProgressCallback)
        self.time_limit = TimeLimit(60 * max_minutes) if max_minutes else None
        if self.time_limit:
            self.callback_handler.callbacks.insert(0, self.time_limit)  # before the callback that acts on the last step
        if not args.disable_tqdm:
            self.add_callback(Progress)

    @staticmethod
    def arguments(output_dir: str | Path, **changes: Any) -> TrainingArguments:
        """Training arguments that suit the default model."""
        defaults = {
            "per_device_train_batch_size": 64,
            "learning_rate": 6e-3,
            "adam_beta2": 0.98,
            "weight_decay": 0.05,
            "warmup_steps": 50,
            "lr_scheduler_type": "warmup_stable_decay",
            "num_train_epochs": 10,
            "logging_steps": 50,
            "save_total_limit": 2,
            "use_cpu": not torch.cuda.is_available(),  # without it, ranks on the CPU each think they are alone
            "dataloader_pin_memory": torch.cuda.is_available(),
            "logging_nan_inf_filter": False,  # it would make the host wait for the GPU at every step
            "report_to": "none",
            "disable_tqdm": False,
        }
        return TrainingArguments(str(output_dir), **{**defaults, **changes})

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        if self.lr_scheduler is None and (self.time_limit or self.args.lr_scheduler_type == "warmup_stable_decay"):
            warmup = self.args.get_warmup_steps(num_training_steps)
            self.lr_scheduler = torch.optim.lr_scheduler.LambdaLR(
                cast(Any, optimizer or self.optimizer),
                lambda step: rate_factor(step, warmup, self.state.max_steps or num_training_steps),
            )
            self._created_lr_scheduler = True
        return super().create_scheduler(num_training_steps, optimizer)

    def _get_train_sampler(self, train_dataset: Any = None) -> LengthSampler:
        rows: Any = self.train_dataset if train_dataset is None else train_dataset
        if isinstance(rows, Dataset) and hasattr(rows.features["source"], "feature"):
            table = rows.select_columns(["source", "target"]).with_format("arrow")
            sides = [
                np.concatenate(
                    [pyarrow.compute.list_value_length(part[side]).to_numpy() for part in table.iter(10_000)]
                )
                for side in range(2)
            ]
            lengths = np.maximum(*sides)
        else:
            lengths = np.array([max(map(len, word_pair(row))) for row in rows])
        size = self.args.train_batch_size * self.args.gradient_accumulation_steps * self.args.world_size
        return LengthSampler(lengths, size, self.args.seed, lambda: int((self.state.epoch or 0) + 1e-9))

    def get_batch_samples(self, epoch_iterator: Any, num_batches: int, device: torch.device) -> Any:
        samples = super().get_batch_samples(epoch_iterator, num_batches, device)
        if self.network.config.translation_weight == 0 and any("guide" not in batch for batch in samples[0]):
            raise InputError(
                "there is nothing to learn: give the rows `links` or a `matrix`, or set translation_weight"
            )
        # Dropout depends on the step alone, so a checkpoint needs no random state.
        torch.manual_seed(hash((self.args.seed, self.state.global_step, self.args.process_index)) % 2**63)
        return samples

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # the stock estimate is for transformers, and counts the parameters at every step

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """AER, precision, recall, F1 and SAER, with the links made as `Aligner` makes them."""
        rows: Any = self.eval_dataset if eval_dataset is None else eval_dataset
        if rows is None or isinstance(rows, dict):
            return super().evaluate(eval_dataset, ignore_keys, metric_key_prefix)
        rows = list(cast(Any, self.eval_dataset)[rows] if isinstance(rows, str) else rows)
        started, predictor = time.monotonic(), ForesightPredictor(self.network)
        matrices = predictor.predict([word_pair(row) for row in rows])
        links = link_lists(
            matrices.shapes, choose_links(matrices, predictor.settings.method, predictor.settings.threshold)
        )
        references = [row if "sure" in row else {"sure": row["links"]} for row in rows]
        scores = {**score(list(links), references, list(matrices)), "runtime": round(time.monotonic() - started, 2)}
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in scores.items()}
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def train(self, resume_from_checkpoint: Any = None, *arguments: Any, **options: Any) -> Any:
        """`resume_from_checkpoint=True` takes the last whole checkpoint, or starts afresh if there is none."""
        if resume_from_checkpoint is True:
            resume_from_checkpoint = checkpoints.last_checkpoint(str(self.args.output_dir))
        if self.args.metric_for_best_model in ("aer", "eval_aer", "saer", "eval_saer"):
            self.args.greater_is_better = False
        elif self.args.metric_for_best_model == "loss":  # the stock default, but evaluation has no loss
            self.args.metric_for_best_model = "aer"
        return super().train(resume_from_checkpoint and str(resume_from_checkpoint), *arguments, **options)

    def _init_training_state(
        self, max_steps: int, steps_per_epoch: int, epochs: int, checkpoint: Any, trial: Any
    ) -> Any:  # type: ignore[override]
        if checkpoint and self.time_limit:
            max_steps = checkpoints.total_steps(Path(checkpoint))
        return super()._init_training_state(max_steps, steps_per_epoch, epochs, checkpoint, trial)

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        if not self.args.should_save:  # every rank calls this
            return
        folder = Path(output_dir or str(self.args.output_dir))
        with quiet_transformers():
            self.network.save_pretrained(folder, state_dict=state_dict)
        write_card(folder, Path(self.args.hub_model_id or folder))

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        if self.args.should_save:
            checkpoints.save_optimizer(Path(output_dir), self.optimizer, self.lr_scheduler, self.state.max_steps)

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        if checkpoint:
            checkpoints.load_optimizer(Path(checkpoint), self.optimizer, self.lr_scheduler)

    def _save_rng_state(self, output_dir: str) -> None:
        pass

    def _load_rng_state(self, checkpoint: str | None) -> None:
        pass

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        if self.args.hub_strategy != "end":
            self.push_folder(checkpoint_folder, f"Training in progress, step {self.state.global_step}")

    def push_to_hub(self, commit_message: str | None = "End of training", *unused: Any, **options: Any) -> Any:
        """Upload the model, its tokenizer and its card. Each upload replaces the last, which stays as a revision."""
        self.save_model(_internal_call=True)
        return self.push_folder(
            str(self.args.output_dir), commit_message, options.get("token"), options.get("revision")
        )

    def push_folder(
        self, folder: str, message: str | None, token: str | None = None, revision: str | None = None
    ) -> str | None:
        if not self.is_world_process_zero():
            return None
        args = self.args
        repo_id = args.hub_model_id or Path(str(args.output_dir)).resolve().name
        where = {"token": token or args.hub_token, "revision": revision or args.hub_revision}
        return push_folder(folder, repo_id, commit_message=message, private=args.hub_private_repo, **where)
