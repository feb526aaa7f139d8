"""Finds the files of the model that the peers' exports start from."""

from pathlib import Path

from huggingface_hub import snapshot_download

from tabmind.manifest import TEXT_FILES


def source_folder(model: str) -> Path:
    """`model` itself if it is a folder, else a download of that hub id's safetensors and text files."""
    if Path(model).is_dir():
        return Path(model).absolute()
    return Path(snapshot_download(model, allow_patterns=["model*.safetensors*", *TEXT_FILES]))
