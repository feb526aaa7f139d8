"""Rewrites finished ONNX graphs without torch: adoption of published exports, and the q4 and cpu variants."""

from tabmind_export.rewrite.external import external_files

__all__ = ["external_files"]
