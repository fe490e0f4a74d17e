"""Pretrained networks through PyTorch, and with them the encoder of photos."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nearwise.arrays import spans, unit_rows
from nearwise.errors import InputError, import_extra
from nearwise.features.encoders.weights import setting
from nearwise.pairwise.settings import settings
from nearwise.types import Array

if TYPE_CHECKING:
    from torch.nn import Module

_SIDES = {"dinov2": 168}  # it takes any size, and does about as well on this one as on 224, in half the time
_BATCH = 8


def load_network(folder: Path) -> "Module":
    import_extra("torch", "deep")
    transformers = import_extra("transformers", "deep")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return (
            transformers.AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False).float().eval()
        )
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"Cannot load the encoder in {folder}: {str(error).splitlines()[0]}") from error


def torch_call(model: "Module", **inputs: Array) -> Array:
    """The network's last states, computed on the device of the current settings."""
    import torch

    device = settings().backend.device or "cpu"
    with torch.inference_mode():
        tensors = {name: torch.from_numpy(values).to(device) for name, values in inputs.items()}
        return model.to(device)(**tensors).last_hidden_state.cpu().numpy()


def photo_encoder(folder: Path) -> Callable[[Array], Array]:
    from PIL import Image

    model, usual = load_network(folder), setting(folder, "preprocessor_config.json")
    side = _SIDES.get(model.config.model_type) or getattr(model.config, "image_size", 224)
    mean, deviation = (np.float32(usual.get(name, 0.5)) for name in ("image_mean", "image_std"))

    def vectors(photos: Array) -> Array:
        resized = np.array([Image.fromarray(photo).resize((side, side), Image.Resampling.BICUBIC) for photo in photos])
        pixels = (resized / np.float32(255) - mean) / deviation
        states = torch_call(model, pixel_values=np.ascontiguousarray(np.moveaxis(pixels, 3, 1)))
        return (
            states.mean(axis=(2, 3)) if states.ndim == 4 else states[:, 0]
        )  # a convolutional network has no class token

    return lambda photos: unit_rows(np.vstack([vectors(photos[cut]) for cut in spans(len(photos), _BATCH)]))
