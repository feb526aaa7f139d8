"""What this machine can run a graph on."""

import logging
import math
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import onnxruntime
import psutil

_MOST_THREADS = 16  # a token is hundreds of small products, and each waits for its slowest thread
_CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")


@dataclass(frozen=True)
class Device:
    provider: str = "CPUExecutionProvider"
    memory: str = "cpu"  # onnxruntime's name for it
    threads: int | None = None
    integer_products: bool = False  # round activations to 8 bits in blocks of 32
    concurrent: bool = True  # whether several threads may run graphs at once
    most_tokens: int = sys.maxsize  # in one run

    @property
    def name(self) -> str:
        return self.provider.removesuffix("ExecutionProvider")


# The providers that have 4-bit products and fused attention.
_GPUS = (
    Device("CUDAExecutionProvider", "cuda"),
    Device("DmlExecutionProvider", "dml", concurrent=False),
    # From 32 tokens on, its attention takes a kernel that is wrong on some adapters, with no error.
    Device("WebGpuExecutionProvider", "webgpu", concurrent=False, most_tokens=31),
)


@cache
def _register_webgpu() -> None:
    """It comes as a package of its own, beside any onnxruntime."""
    if find_spec("onnxruntime_ep_webgpu"):
        import onnxruntime_ep_webgpu

        try:
            onnxruntime.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())
        except Exception as error:  # onnxruntime's errors share no narrower class
            logging.getLogger(__name__).warning("onnxruntime-ep-webgpu is installed, but can't be used. %s", error)


def installed_gpus() -> list[Device]:
    _register_webgpu()
    return [device for device in _GPUS if device.provider in onnxruntime.get_available_providers()]


def usable_cores() -> int:
    """onnxruntime's threads spin, so one too many costs far more than one too few."""
    limits = [psutil.cpu_count(logical=False) or 1, _MOST_THREADS]
    with suppress(AttributeError):  # macOS has no affinity
        limits.append(len(psutil.Process().cpu_affinity()))
    with suppress(OSError, ValueError):
        quota, period = map(int, _CONTAINER_QUOTA.read_bytes().split())
        limits.append(math.ceil(quota / period))
    return min(limits)
