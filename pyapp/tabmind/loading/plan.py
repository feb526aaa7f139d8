"""Choosing a precision and a context size for a device, before anything is downloaded."""

from collections.abc import Mapping
from dataclasses import dataclass

from tabmind.loading.offer import Offer
from tabmind.manifest import PRECISIONS, Precision

LABELS: dict[Precision, str] = {"q4f16": "WebGPU · q4f16", "q4": "WebGPU · q4", "cpu": "CPU · int8"}

SMALLEST_CONTEXT = 256
_USUAL_CONTEXT = 16_384
_USUAL_KV_BYTES = 2**30
_CPU_CONTEXT = 4_096
_WORKING_BYTES = 300 * 10**6  # Python, the runtime and activations
_WASM_BYTES = 4 * 2**30
_GET_WEBGPU = "For the GPU, use a current Chrome, Edge, Safari or Firefox with hardware acceleration turned on."


@dataclass(frozen=True)
class Device:
    adapter: str | None  # None without WebGPU
    shader_f16: bool
    max_binding_bytes: int
    memory_bytes: int | None  # only some browsers tell
    free_storage_bytes: int | None


@dataclass(frozen=True)
class Plan:
    precision: Precision
    label: str
    why: str
    size: int
    size_is_exact: bool
    context: int
    context_choices: dict[int, int]  # tokens -> the memory that the model then needs
    obstacle: str | None  # why the model can't be loaded


def make_plan(
    offer: Offer,
    device: Device,
    *,
    chosen: Precision | None = None,
    context: int | None = None,
    failures: Mapping[Precision, str] | None = None,
    stored_bytes: Mapping[Precision, int] | None = None,
) -> Plan:
    """`chosen` is the user's word, and overrules `failures`, the precisions that went wrong on this device."""
    precision, why, obstacle = _precision(offer, device, chosen, failures or {})
    variant = offer.variants.get(precision) or next(iter(offer.variants.values()))
    kv_bytes = offer.shape.kv_bytes_per_token(precision)
    # The CPU's cache grows by copying, so it is held twice.
    per_token = kv_bytes * (2 if precision == "cpu" else 1)
    fixed = variant.size + _WORKING_BYTES

    limit, limit_name = device.memory_bytes, "this device has"
    if precision == "cpu" and (limit is None or limit > _WASM_BYTES):
        limit, limit_name = _WASM_BYTES, "WebAssembly can address"
    largest = offer.shape.max_position_embeddings
    smallest = min(SMALLEST_CONTEXT, largest)
    if precision != "cpu":
        largest = min(largest, device.max_binding_bytes // offer.shape.kv_tensor_bytes_per_token(precision))
    if limit is not None:
        largest = min(largest, (limit - fixed) // per_token)
        if largest < smallest:
            needed = _gigabytes(fixed + smallest * per_token)
            obstacle = obstacle or f"{offer.name} needs {needed} of memory, and {limit_name} {_gigabytes(limit)}."
    largest = max(largest, smallest)

    missing = variant.size - (stored_bytes or {}).get(precision, 0)
    if device.free_storage_bytes is not None and missing > device.free_storage_bytes:
        obstacle = obstacle or no_room(offer.name, missing)

    # Leave a third of a small device to everything else.
    kv_budget = _USUAL_KV_BYTES if limit is None else min(_USUAL_KV_BYTES, limit * 2 // 3 - fixed)
    usual = _CPU_CONTEXT if precision == "cpu" else _USUAL_CONTEXT
    while usual > 2_048 and usual * per_token > kv_budget:
        usual //= 2
    tokens = max(smallest, min(context or offer.context or usual, largest))
    sizes = {2**power for power in range(9, largest.bit_length())} | {tokens, largest}
    choices = {size: fixed + size * per_token for size in sorted(sizes)}
    return Plan(precision, LABELS[precision], why, variant.size, variant.exact, tokens, choices, obstacle)


def no_room(model: str, missing: int) -> str:
    size = _gigabytes(missing) if missing >= 10**9 else f"{missing / 1e6:.1f} MB"
    return (
        f"{model} needs {size} of storage, and the browser doesn't give this site that much. "
        "Free some disk space, delete another model, or leave private browsing."
    )


def _precision(
    offer: Offer, device: Device, chosen: Precision | None, failures: Mapping[Precision, str]
) -> tuple[Precision, str, str | None]:
    if wanted := chosen or offer.device:
        return wanted, f"{'You' if chosen else 'This site'} chose {LABELS[wanted]}.", _lack(offer, device, wanted)
    reasons: dict[str, None] = {}
    for precision in PRECISIONS:
        reason = _lack(offer, device, precision) or failures.get(precision)
        if reason is None:
            return precision, " ".join([*reasons, _CHOSEN[precision]]), None
        reasons[reason] = None
    return "cpu", "", " ".join(reasons)


_CHOSEN: dict[Precision, str] = {
    "q4f16": "It runs on your GPU, at its fastest precision.",
    "q4": "So it runs on the GPU with 32-bit activations.",
    "cpu": "So it runs on the CPU, which is slower.",
}


def _lack(offer: Offer, device: Device, precision: Precision) -> str | None:
    if precision != "cpu" and device.adapter is None:
        return f"This browser offers no WebGPU. {_GET_WEBGPU}"
    if precision == "q4f16" and not device.shader_f16:
        return "Your GPU or browser has no 16-bit floats (shader-f16)."
    if precision not in offer.variants:
        return f"The {precision} variant of {offer.name} is not available here."
    return None


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:.2f} GB"
