"""Sentence encoders: an ONNX model on its own, or any other through PyTorch."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from nearwise.arrays import rows_by_class, spans, unit_rows
from nearwise.errors import import_extra
from nearwise.features.encoders.networks import load_network, torch_call
from nearwise.features.encoders.weights import setting
from nearwise.pairwise.settings import settings
from nearwise.pairwise.tasks import run
from nearwise.types import Array

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

Network: TypeAlias = Callable[[Array], Array]  # from texts x tokens to texts x tokens x features
_WINDOW, _MOST_WINDOWS = 256, 64  # tokens that are read together, and windows of one text
_BATCH_TOKENS, _DEVICE_TOKENS = 512, 16_384  # on a processor, so few that a layer's values stay in cache


def onnx_encoder(folder: Path) -> Callable[[Array], Array]:
    runtime = import_extra("onnxruntime", "text")

    @cache
    def session(threads: int, device: str | None) -> "InferenceSession":
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        options.add_session_config_entry("session.force_spinning_stop", "1")  # our own threads need the cores next
        providers: list[str | tuple] = ["CPUExecutionProvider"]
        kind, _, number = (device or "").partition(":")
        if kind == "cuda" and "CUDAExecutionProvider" in runtime.get_available_providers():
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": int(number or 0), "use_tf32": 0}))
        return runtime.InferenceSession(str(folder / "onnx/model.onnx"), options, providers=providers)

    def network(tokens: Array) -> Array:
        inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        # Of many batches each gets one thread, and a lone one several.
        model = session(min(settings().threads, 4), settings().backend.device)
        return model.run(None, {each.name: inputs[each.name] for each in model.get_inputs()})[0]

    return _pooled(folder, network, "text")


def torch_encoder(folder: Path) -> Callable[[Array], Array]:
    model = load_network(folder)
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    return _pooled(folder, lambda tokens: torch_call(model, input_ids=tokens), "deep")


def _pooled(folder: Path, network: Network, extra: str) -> Callable[[Array], Array]:
    """A long text is read in windows, whose vectors are averaged. Only windows of one length share a batch."""
    tokenizer_file = setting(folder, "tokenizer.json") | {"padding": None, "truncation": None}
    tokenizer = import_extra("tokenizers", extra).Tokenizer.from_str(json.dumps(tokenizer_file))
    window = min(setting(folder, "sentence_bert_config.json").get("max_seq_length") or _WINDOW, _WINDOW)
    first_only = setting(folder, "1_Pooling/config.json").get("pooling_mode_cls_token", False)
    if hasattr(tokenizer, "compile"):  # from tokenizers 1.0, which transformers does not allow yet
        tokenizer = tokenizer.compile()
    marked, bare = (list(tokenizer.encode("a", add_special_tokens=flag).ids) for flag in (True, False))
    before = marked.index(bare[0])
    after = len(marked) - len(bare) - before

    def windows(tokens: list[int]) -> list[list[int]]:
        end = len(tokens) - after
        cuts = spans(end - before, window - before - after) or [slice(0, 0)]
        cuts = cuts[:: -(-len(cuts) // _MOST_WINDOWS)]  # from the whole of a very long text
        return [tokens[:before] + tokens[before:end][cut] + tokens[end:] or [0] for cut in cuts]

    def encode(texts: Array) -> Array:
        by_text = [windows(list(tokenizer.encode(text).ids)) for text in texts]
        pieces = [piece for each in by_text for piece in each]
        alike = [same for same in rows_by_class(np.array([len(piece) for piece in pieces])) if len(same)]
        size = _DEVICE_TOKENS if settings().backend.device else _BATCH_TOKENS
        batches = [same[cut] for same in alike[::-1] for cut in spans(len(same), size // len(pieces[same[0]]))]

        def vectors(batch: Array) -> Array:
            states = network(np.array([pieces[place] for place in batch], np.int64))
            return states[:, 0] if first_only else states.mean(axis=1)

        found = unit_rows(np.vstack(run(vectors, batches)))[np.argsort(np.concatenate(batches))]
        return unit_rows(np.add.reduceat(found, np.cumsum([0, *map(len, by_text[:-1])])))

    return encode
