"""One direction of the model: a bidirectional GRU encoder, and a GRU decoder with additive attention.

"Source" and "target" here are this direction's own. A sentence is `<s> words </s>`.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.fx.experimental import _config as shape_config
from torch.nn import functional
from torch.utils._pytree import tree_map_only

from .config import ForesightConfig

FORBIDDEN = -1e4  # finite in every precision, so that a row that is all padding stays a number


class Encoder(nn.Module):
    """Two one-way GRUs. On the CPU they are much faster than one bidirectional GRU over packed sequences."""

    def __init__(self, config: ForesightConfig) -> None:
        super().__init__()
        self.rightward = nn.GRU(config.embedding_size, config.hidden_size, batch_first=True)
        self.leftward = nn.GRU(config.embedding_size, config.hidden_size, batch_first=True)

    def forward(self, embedded: Tensor, mask: Tensor) -> Tensor:
        """(batch, length, embedding) to (batch, length, 2 * hidden)."""
        batch, length = mask.shape
        positions = torch.arange(length, device=mask.device)
        mirrored = torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)
        mirrored = (mirrored + length * torch.arange(batch, device=mask.device)[:, None]).flatten()

        def mirror(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, mirrored).unflatten(0, (batch, length))

        return torch.cat([self.rightward(embedded)[0], mirror(self.leftward(mirror(embedded))[0])], -1)


class Memory(NamedTuple):
    """What each decoder step reads of the source."""

    values: Tensor  # (batch, source, context)
    keys: Tensor  # (batch, source, attention), doubled


class Step(NamedTuple):
    """What is known of one target position before the loop. Each is (batch, ...)."""

    bias: Tensor  # (batch, source): added to the energies; forbids padding
    foresight: Tensor | None = None
    location_filter: Tensor | None = None


class Attention(nn.Module):
    """energy = v . tanh(W s + U h + V e) + bias + a convolution over the last attention."""

    def __init__(self, config: ForesightConfig, target_size: int) -> None:
        super().__init__()
        self.query = nn.Linear(config.decoder_size, config.attention_size, bias=False)
        self.key = nn.Linear(2 * config.hidden_size, config.attention_size)
        self.energy = nn.Linear(config.attention_size, 1, bias=False)
        sees_target = config.foresight != "none"
        self.foresight = nn.Linear(target_size, config.attention_size, bias=False) if sees_target else None
        self.location = nn.Linear(target_size, config.location_width) if config.location_width else None

    def forward(self, keys: Tensor, state: Tensor, location: Tensor | None, step: Step) -> Tensor:
        """(batch, source) energies."""
        query = self.query(state) if step.foresight is None else step.foresight.addmm(state, self.query.weight.t())
        # tanh(x) = 2 sigmoid(2x) - 1, the softmax ignores the constant, and a sigmoid is several times faster.
        hidden = keys.add(query[:, None], alpha=2).sigmoid_()
        energies = step.bias.add(hidden @ self.energy.weight[0], alpha=2)
        if location is not None and step.location_filter is not None:
            width = step.location_filter.shape[-1]
            padded, length = functional.pad(location, (width // 2, width // 2)), location.shape[1]
            if torch.compiler.is_compiling():  # `unfold` is faster, but would be compiled for one length only
                windows = torch.stack([padded.narrow(1, shift, length) for shift in range(width)], 1)
            else:
                windows = padded.unfold(1, length, 1)
            energies = energies + (windows * step.location_filter[..., None]).sum(1)
        return energies


class OutputLayer(nn.Module):
    """Logits of the next word from the last word, the last state and the new context."""

    def __init__(self, config: ForesightConfig, words: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(
            config.embedding_size + config.decoder_size + config.context_width, config.embedding_size
        )
        self.dropout = nn.Dropout(config.dropout)
        self.logits = nn.Linear(config.embedding_size, words)

    def forward(self, last_word: Tensor, last_state: Tensor, context: Tensor) -> Tensor:
        return self.logits(self.dropout(self.hidden(torch.cat([last_word, last_state, context], -1)).tanh()))


class Direction(nn.Module):
    def __init__(self, config: ForesightConfig, output_words: int) -> None:
        super().__init__()
        self.config = config
        target_size = 2 * config.hidden_size if config.foresight == "sentence" else config.embedding_size
        self.encoder = Encoder(config)
        self.attention = Attention(config, target_size)
        self.value = nn.Linear(2 * config.hidden_size, config.context_size) if config.context_size else nn.Identity()
        self.initial = nn.Linear(2 * config.hidden_size, config.decoder_size)
        self.decoder = nn.GRUCell(target_size + config.context_width, config.decoder_size)
        self.output = OutputLayer(config, output_words) if config.output_layers else None

    def start(self, states: Tensor) -> tuple[Memory, Tensor, Tensor]:
        """The memory, the first decoder state, and the first location: all on `<s>`."""
        location = torch.zeros_like(states[..., 0])
        location[:, 0] = 1
        return Memory(self.value(states), 2 * self.attention.key(states)), self.initial(states[:, 0]).tanh(), location

    def source_bias(self, mask: Tensor) -> Tensor:
        """(batch, source). With a NULL position, attention may rest on `<s>`; without one, on `</s>` as in any NMT."""
        positions = torch.arange(mask.shape[1], device=mask.device)
        allowed = functional.pad(mask[:, 1:], (0, 1)) if self.config.null_position else mask & (positions > 0)
        return ~allowed * FORBIDDEN

    def attend(self, memory: Memory, state: Tensor, location: Tensor, step: Step) -> tuple[Tensor, Tensor, Tensor]:
        """The energies, the context and the new location."""
        energies = self.attention(memory.keys, state, location, step)
        weights = energies.softmax(-1)
        if step.location_filter is not None:
            # As in an HMM, a word that attends to NULL leaves the location where it was.
            location = functional.pad(weights[:, 1:], (1, 0)).addcmul(weights[:, :1], location)
        return energies, (weights[..., None] * memory.values).sum(1), location

    def advance(self, memory: Memory, state: Tensor, location: Tensor, word: Tensor, step: Step) -> tuple[Tensor, ...]:
        """One turn of the loop: what `attend` returns, and the new state. Nothing in it makes the host wait."""
        energies, context, location = self.attend(memory, state, location, step)
        return energies, context, location, self.decoder(torch.cat([word, context], -1), state)

    def compile_step(self, backend: str) -> None:
        """Compile one turn for all lengths. Compiling the whole model would unroll the loop anew for each."""
        compiled = torch.compile(self.advance, backend=backend, dynamic=True)

        def advance(memory: Memory, state: Tensor, location: Tensor, word: Tensor, step: Step) -> tuple[Tensor, ...]:
            # Torch would compile again for a slice's strides, and whenever sizes that happened to be equal differ.
            step = tree_map_only(Tensor, Tensor.contiguous, step)
            with shape_config.patch(use_duck_shape=False):  # type: ignore[attr-defined]
                return compiled(memory, state, location, word.contiguous(), step)

        self.advance = advance  # type: ignore[method-assign]

    def forward(self, states: Tensor, target: Tensor, bias: Tensor) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """Run the decoder along a known target.

        Args:
            target: (batch, 1 + steps, size), from `<s>` on: embeddings, or encoder states for sentence foresight.
            bias: (batch, steps, source).

        Returns:
            Energies (batch, steps, source), and for each step the state before it and its context.
        """
        memory, state, location = self.start(states)
        if self.training and self.config.attention_noise:
            bias = bias + self.config.attention_noise * torch.randn_like(bias)
        words = target[:, 1:]
        visible = target[:, :-1] if self.config.foresight == "none" else words
        # Whatever does not depend on the state is computed for all steps at once.
        known = [
            bias,
            *(layer(visible) if layer else None for layer in (self.attention.foresight, self.attention.location)),
        ]
        columns = [[None] * words.shape[1] if tensor is None else tensor.unbind(1) for tensor in known]
        energies, last_states, contexts = [], [], []
        for word, *step in zip(words.unbind(1), *columns):
            last_states.append(state)
            step_energies, context, location, state = self.advance(memory, state, location, word, Step(*step))
            energies.append(step_energies)
            contexts.append(context)
        return torch.stack(energies, 1), last_states, contexts
