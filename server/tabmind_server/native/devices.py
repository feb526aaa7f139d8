"""What this machine can run a graph on."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import onnxruntime
import psutil

# The providers that have 4-bit products and fused attention, and onnxruntime's name for the memory of each.
_GPUS = {"CUDAExecutionProvider": "cuda", "DmlExecutionProvider": "dml", "WebGpuExecutionProvider": "webgpu"}
_MOST_THREADS = 16  # a token is hundreds of small products, and each waits for its slowest thread
_CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")


@dataclass(frozen=True)
class Device:
    provider: str = "CPUExecutionProvider"
    memory: str = "cpu"
    threads: int | None = None
    integer_products: bool = False  # round activations to 8 bits in blocks of 32

    @property
    def name(self) -> str:
        return self.provider.removesuffix("ExecutionProvider")


def installed_gpus() -> list[Device]:
    installed = onnxruntime.get_available_providers()
    return [Device(provider, memory) for provider, memory in _GPUS.items() if provider in installed]


def usable_cores() -> int:
    """onnxruntime's threads spin, so one too many costs far more than one too few."""
    limits = [psutil.cpu_count(logical=False) or 1, _MOST_THREADS]
    with suppress(AttributeError):  # macOS has no affinity
        limits.append(len(psutil.Process().cpu_affinity()))
    with suppress(OSError, ValueError):
        quota, period = map(int, _CONTAINER_QUOTA.read_bytes().split())
        limits.append(math.ceil(quota / period))
    return min(limits)
