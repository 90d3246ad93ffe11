"""Where a network runs, and in which precision."""

import os
import re

import cv2
import torch

from sectio.errors import ResourceError


def use_huge_pages() -> None:
    """For work on large tensors, where Linux's page faults take up to a third of the time. Call it before the first.

    Not for a slide with the bundled models: on a virtual machine, fresh huge pages cost more than they save it.
    """
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def available_devices() -> list[str]:
    """The best first."""
    accelerators = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [name for name, present in accelerators.items() if present] + ["cpu"]


def choose_device(name: str) -> torch.device:
    name = name.strip().lower()
    available = available_devices()
    if name == "auto":
        return torch.device(available[0])
    numbered = re.fullmatch(r"cuda:(\d+)", name)
    if name in available or (numbered and int(numbered[1]) < torch.cuda.device_count()):
        return torch.device(name)
    raise ResourceError(f"There is no device '{name}' here. Choose from: auto, {', '.join(available)}.")


def is_out_of_memory(error: Exception) -> bool:
    """Each library says so in its own way, and torch has a class of error only for CUDA."""
    if isinstance(error, cv2.error):
        return error.code == cv2.Error.StsNoMem
    if isinstance(error, RuntimeError) and re.search("DefaultCPUAllocator|MPS backend out of memory", str(error)):
        return True
    return isinstance(error, MemoryError | torch.OutOfMemoryError)


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    """For training, which keeps its weights in float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=fastest_dtype(device) == torch.bfloat16)
