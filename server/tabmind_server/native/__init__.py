"""The mind on native libraries."""

import tabmind_export  # noqa: F401  (turns onnxruntime's telemetry off before anything here imports it)
