"""matplotlib has no screen here, so figures become PNG files."""

import itertools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any
from weakref import WeakSet


@contextmanager
def saved_in(folder: Path) -> Iterator[None]:
    """Saves figures at `plt.show()` and at the end, but for those that the code saved itself."""
    pyplot: Any = sys.modules.get("matplotlib.pyplot")
    if pyplot is None:
        yield
        return
    saved: WeakSet[object] = WeakSet()
    savefig = pyplot.Figure.savefig

    @wraps(savefig)
    def save_and_note(figure: object, *arguments: object, **options: object) -> None:
        savefig(figure, *arguments, **options)
        saved.add(figure)

    def show(*arguments: object, **options: object) -> None:
        for figure in map(pyplot.figure, pyplot.get_fignums()):
            if figure not in saved:
                names = (folder / f"figure-{number}.png" for number in itertools.count(1))
                savefig(figure, next(name for name in names if not name.exists()), bbox_inches="tight")
        pyplot.close("all")

    pyplot.Figure.savefig, pyplot.show = save_and_note, show
    yield
    show()
