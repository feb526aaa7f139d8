import json

import pytest

from tiny_model import write_tiny_source


@pytest.fixture
def source(tmp_path):
    return write_tiny_source(tmp_path / "source")


@pytest.fixture
def edit_json():
    """Set keys in a JSON file, and remove those set to `...`."""

    def edit(path, **changes):
        content = json.loads(path.read_bytes()) | changes
        path.write_text(
            json.dumps({key: value for key, value in content.items() if value is not ...}), encoding="utf-8"
        )

    return edit
