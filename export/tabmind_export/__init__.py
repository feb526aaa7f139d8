"""Writes model folders. Importing this package needs no torch."""

import os

# onnxruntime reports to its maker from the moment it is imported, unless it finds this.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
