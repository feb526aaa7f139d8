"""Exports a model from its safetensors source. `support`, `checkpoint` and `pipeline` import without torch."""
