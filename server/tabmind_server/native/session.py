"""A graph and its weights in onnxruntime. It holds no conversation, so a model's instances share one."""

import mmap
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path, PurePosixPath
from typing import cast
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime

from tabmind.errors import TabmindError
from tabmind.manifest import Manifest
from tabmind_server.native.devices import Device, usable_cores
from tabmind_server.site.cache import cached_folder

TYPES = {
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
    "tensor(float16)": np.float16,
    "tensor(float)": np.float32,
}
_one_at_a_time = threading.Lock()


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no narrower class
        raise TabmindError(f"onnxruntime can't run this model's graph: {error}") from error


def _tuned(graph: bytes) -> bytes:
    """Kept on disk, as importing onnx would be a third of a small model's start."""

    def fill(folder: Path) -> None:
        from tabmind_export.rewrite.native import for_native_cpu

        (folder / "model.onnx").write_bytes(for_native_cpu(graph))

    return (cached_folder("native-graph-1", graph, fill) / "model.onnx").read_bytes()


class Session:
    def __init__(self, manifest: Manifest, locate: Callable[[str], Path], device: Device) -> None:
        self.turn = nullcontext() if device.concurrent else _one_at_a_time
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # errors are raised
        options.intra_op_num_threads = device.threads or usable_cores()
        options.enable_mem_pattern = device.memory != "dml"
        # The graph and its shards may lie in different folders. What needs no repacking stays mapped from them.
        self._shards = [np.memmap(locate(shard), mode="r") for shard in manifest.shards]
        folder = PurePosixPath(manifest.graph).parent
        if names := [str(PurePosixPath(shard).relative_to(folder)) for shard in manifest.shards]:
            options.add_external_initializers_from_files_in_memory(names, self._shards, [s.size for s in self._shards])
            options.add_session_config_entry("session.use_external_initializer_file_buffers_directly", "1")
        graph = locate(manifest.graph).read_bytes()
        if device.integer_products:
            graph = _tuned(graph)
        with self.turn, explained():
            if device.memory == "cuda":
                onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
            self.runtime = onnxruntime.InferenceSession(graph, options, [device.provider], enable_fallback=False)
        if hasattr(mmap, "MADV_DONTNEED"):  # the pages that were repacked are not read again
            for shard in self._shards:
                cast(mmap.mmap, shard.base).madvise(mmap.MADV_DONTNEED)
        if device.provider not in self.runtime.get_providers():
            raise TabmindError(f"onnxruntime could not start {device.provider}. Check its driver and libraries.")


_open: WeakValueDictionary[object, Session] = WeakValueDictionary()
_opening = threading.Lock()


def session_for(manifest: Manifest, locate: Callable[[str], Path], device: Device) -> Session:
    key = manifest, locate(manifest.graph), device
    with _opening:
        session = _open[key] = _open.get(key) or Session(manifest, locate, device)
    return session
