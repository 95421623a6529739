"""A low-rank change to an encoder's weights (LoRA), learnt from gold. It is merged at loading, so it costs no speed."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from ..devices import choose_device
from ..progress import progress_bar
from .loading import load_network, load_tokenizer

_LONGEST = 45  # words; longer pairs cost much and teach no more
_RANK, _BATCH_PAIRS, _LEARNING_RATE, _TEMPERATURE = 8, 8, 1e-3, 0.05


def linear_layers(network: nn.Module) -> list[str]:
    return [name for name, module in network.named_modules() if isinstance(module, nn.Linear)]


def merge_adapter(linear: Any, name: str, adapter: Mapping[str, Tensor]) -> None:
    if adapter:
        linear.weight.data = linear.weight.addmm(adapter[f"{name}.up"].float(), adapter[f"{name}.down"].float())


def fit_adapter(folder: Path, layers: Sequence[int], gold: Sequence[Any], seed: int = 0) -> dict[str, Tensor]:
    """One pass that makes each word likest to its sure partners, at the last two of `layers`.

    One pass, because a classifier is then trained on the same gold, and must not find the encoder too sure of it.
    """
    device = choose_device(None)
    use_bfloat16 = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    dtype = torch.bfloat16 if use_bfloat16 else torch.float32
    network, tokenizer = load_network(folder, max(layers)).to(device, dtype), load_tokenizer(folder)
    generator, adapter = torch.Generator().manual_seed(seed), dict[str, Tensor]()
    for name in linear_layers(network):
        linear = network.get_submodule(name)
        down = nn.Parameter(
            torch.randn(_RANK, linear.in_features, generator=generator).to(device) / linear.in_features**0.5
        )
        up = nn.Parameter(torch.zeros(linear.out_features, _RANK, device=device))
        adapter |= {f"{name}.down": down, f"{name}.up": up}
        linear.register_forward_hook(
            lambda _, inputs, output, down=down, up=up: output + inputs[0] @ down.T.to(dtype) @ up.T.to(dtype)
        )
    rows = sorted(
        (row for row in gold if row["sure"] and len(row["source"]) <= _LONGEST),
        key=lambda row: len(row["source"]) + len(row["target"]),
    )
    batches = [rows[at : at + _BATCH_PAIRS] for at in range(0, len(rows), _BATCH_PAIRS)]
    optimizer = torch.optim.AdamW(adapter.values(), _LEARNING_RATE, weight_decay=0, fused=True)
    rates = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 15, 1 - step / len(batches)))
    for at in progress_bar("adapting the encoder", np.random.default_rng(seed).permutation(len(batches)), " steps"):
        batch = batches[at]
        source, target = (
            _word_vectors(network, tokenizer, [row[side] for row in batch], layers[-2:])
            for side in ("source", "target")
        )
        losses = [_loss(one @ other.mT, row) for one, other, row in zip(source, target, batch)]
        optimizer.zero_grad()
        (torch.stack(losses).sum() / 200).backward()
        nn.utils.clip_grad_norm_(adapter.values(), 1.0)
        optimizer.step()
        rates.step()
    return {name: tensor.detach().half().cpu() for name, tensor in adapter.items()}


def _word_vectors(
    network: Any, tokenizer: Tokenizer, sentences: list[list[str]], layers: Sequence[int]
) -> list[Tensor]:
    """(layers, words, width) for each sentence."""
    tokenizer.enable_padding(pad_id=network.config.pad_token_id or 0, pad_to_multiple_of=4)
    encodings = tokenizer.encode_batch(sentences, is_pretokenized=True)
    ids, mask = (
        torch.tensor([getattr(encoding, name) for encoding in encodings], device=network.device)
        for name in ("ids", "attention_mask")
    )
    states = network(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
    chosen, vectors = torch.stack([states[layer] for layer in layers], 1).float(), []
    for words, encoding, pieces in zip(sentences, encodings, chosen):
        owners = torch.tensor([-1 if word is None else word for word in encoding.word_ids])
        vectors.append(functional.normalize((torch.arange(len(words))[:, None] == owners).to(pieces) @ pieces, dim=-1))
    return vectors


def _loss(cosines: Tensor, row: Any) -> Tensor:
    """Cross-entropy over rows and over columns. A possible link is neither asked for nor a rival."""
    sure, possible = torch.zeros(2, *cosines.shape[1:])
    for plane, links in ((sure, row["sure"]), (possible, row.get("possible") or [])):
        plane[tuple(torch.tensor(links, dtype=torch.long).view(-1, 2).T)] = 1
    sure, possible = sure.to(cosines), possible.to(cosines)
    logits = cosines / _TEMPERATURE - 30 * possible * (1 - sure)
    shares = [sure / sure.sum(axis, keepdim=True).clamp(min=1) * logits.log_softmax(axis) for axis in (-1, -2)]
    return -(shares[0] + shares[1]).sum() / len(cosines)
