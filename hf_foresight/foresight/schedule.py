"""The learning-rate schedule, its fit to a time limit, and the progress bar that follows both."""

import math
import time
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..progress import progress_bar
from ..ranks import gather

_FLAT_SHARE = 0.5
_REFIT_EVERY = 10


def rate_factor(step: int, warmup: int, total: int) -> float:
    """Warm up, stay flat for half of the run, then fall to zero. The first half does not depend on `total`."""
    return min(1, (step + 1) / (warmup + 1)) * min(1, max(0, total - step) / (total * (1 - _FLAT_SHARE)))


class TimeLimit(TrainerCallback):
    """Sets the number of steps from the speed so far, until the rate starts to fall.

    The run is therefore the same as one that was given that number from the start.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **unused: Any
    ) -> None:
        self.started, self.first_step, self.most_steps = time.monotonic(), state.global_step, state.max_steps

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **unused: Any) -> None:
        step, done = state.global_step, state.global_step - self.first_step
        if done > _REFIT_EVERY and step % _REFIT_EVERY:
            return
        elapsed = gather(time.monotonic() - self.started)[0]
        if step <= state.max_steps * _FLAT_SHARE:
            affordable = self.first_step + int(0.98 * self.seconds / elapsed * done)
            state.max_steps = min(self.most_steps, max(affordable, math.ceil(step / _FLAT_SHARE)))
        # The second test matters only if the machine slows down after the schedule was fixed.
        if step >= state.max_steps or elapsed > self.seconds:
            control.should_training_stop = True


class Progress(TrainerCallback):
    """Unlike the stock bar, this follows a changing number of steps and prints nothing on stdout."""

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **unused: Any
    ) -> None:
        self.bar = progress_bar("training", unit=" steps", initial=state.global_step, total=state.max_steps)
        self.shown: dict[str, str] = {}

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **unused: Any) -> None:
        self.bar.total = state.max_steps
        self.bar.update()

    def on_log(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **given: Any) -> None:
        if hasattr(self, "bar"):
            self.shown |= {
                name: f"{value:.3f}" for name, value in given["logs"].items() if name in ("loss", "eval_aer")
            }
            self.bar.set_postfix(self.shown, refresh=False)

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **unused: Any
    ) -> None:
        self.bar.close()
