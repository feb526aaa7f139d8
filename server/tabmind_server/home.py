"""Where Tabmind keeps its data."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    chosen = os.environ.get("TABMIND_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("tabmind", appauthor=False)
