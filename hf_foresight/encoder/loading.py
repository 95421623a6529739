"""Fetch a pretrained encoder, and load only what aligning needs of it."""

import json
import logging
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer, pre_tokenizers
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoTokenizer

from ..devices import quiet_transformers
from ..errors import InputError
from ..model import CONFIG_FILE, WEIGHTS_FILE

logger = logging.getLogger(__name__)

LABSE = "sentence-transformers/LaBSE"
_FILES = [
    CONFIG_FILE,
    "model*.safetensors*",
    "tokenizer*",
    "special_tokens_map.json",
    "vocab.*",
    "merges.txt",
    "*.model",
]


def fetch(name: str, revision: str | None) -> Path:
    """The encoder's folder. The network is used only if the cache lacks it."""
    if Path(name).is_dir():
        return Path(name).resolve()
    try:
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=_FILES, local_files_only=True))
        if (
            any(folder.glob("model*.safetensors"))
            and (folder / CONFIG_FILE).exists()
            and any(folder.glob("tokenizer*"))
        ):
            return folder
    except OSError, ValueError:
        pass
    logger.warning("downloading the encoder %s%s, once", name, " (1.9 GB)" if name == LABSE else "")
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except Exception as error:  # the client's network errors share no base class
        cause = str(error.__cause__ or error).strip().splitlines()[0][:150]
        raise InputError(
            f"the encoder {name} is not in the cache and could not be downloaded ({cause}). Run once with a "
            "connection, or copy the Hugging Face cache (HF_HOME) here; or use `hf-foresight train hmm`, "
            "which needs no download"
        ) from None


def load_tokenizer(folder: Path) -> Tokenizer:
    """The tokenizer, set to split words one by one."""
    if (folder / "tokenizer.json").exists():  # through transformers, LaBSE's takes three times the time and memory
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    else:
        with quiet_transformers():
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # users' text stays text: a word such as [SEP] is not the special token
    if isinstance(tokenizer.pre_tokenizer, pre_tokenizers.ByteLevel):
        tokenizer.pre_tokenizer.add_prefix_space = True
    return tokenizer


def count_layers(folder: Path) -> int:
    try:
        return AutoConfig.from_pretrained(folder, trust_remote_code=False).num_hidden_layers
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"{folder}: no encoder that transformers knows ({str(error).splitlines()[0]})") from None


def load_network(folder: Path, layers: int) -> Any:
    """The first `layers` layers. The table of embeddings stays on disk."""
    try:
        with quiet_transformers():
            network = AutoModel.from_pretrained(
                folder,
                num_hidden_layers=layers,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                use_kernels=False,  # or training on a GPU would fetch native code from the Hub
            )
    except OSError as error:
        raise InputError(f"{folder}: the encoder needs weights as safetensors ({str(error).splitlines()[0]})") from None
    if network.config.is_encoder_decoder:
        network = network.get_encoder()
    if getattr(network, "pooler", None) is not None:
        network.pooler = None
    table = network.get_input_embeddings()
    if type(table) is nn.Embedding and (offset := _find_table(folder / WEIGHTS_FILE, list(table.weight.shape))):
        network.set_input_embeddings(DiskEmbedding(folder / WEIGHTS_FILE, offset, table.embedding_dim))
    return network.eval().requires_grad_(False)


def _find_table(path: Path, shape: list[int]) -> int | None:
    """Where the word embeddings start in a safetensors file: 8 bytes of length, a JSON header, then the data."""
    if not path.exists():
        return None
    with open(path, "rb") as file:
        length = int.from_bytes(file.read(8), "little")
        for name, entry in json.loads(file.read(length)).items():
            if name.endswith("word_embeddings.weight") and entry["shape"] == shape and entry["dtype"] == "F32":
                return 8 + length + entry["data_offsets"][0]
    return None


class DiskEmbedding(nn.Module):
    """Reads rows through the page cache. A mapping would do, but the kernel maps whole runs of pages around each
    row, and the process soon holds most of LaBSE's 1.5 GB."""

    def __init__(self, path: Path, offset: int, width: int) -> None:
        super().__init__()
        self.path, self.offset, self.width = path, offset, width
        self.placement = nn.Buffer(torch.empty(0), persistent=False)  # follows `.to(device, dtype)`

    def forward(self, ids: Tensor) -> Tensor:
        rows, index = np.unique(ids.cpu().numpy(), return_inverse=True)
        size = 4 * self.width
        with open(self.path, "rb", buffering=0) as file:
            data = bytearray().join([os.pread(file.fileno(), size, self.offset + size * row) for row in rows.tolist()])
        vectors = torch.frombuffer(data, dtype=torch.float32).view(-1, self.width).to(self.placement)
        return nn.functional.embedding(torch.from_numpy(index.reshape(ids.shape)).to(vectors.device), vectors)
