"""The exporter as a subprocess: JSON lines of progress on stdout, then one `result` or `error`."""

import argparse
import json
import sys
import traceback
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from tabmind.errors import TabmindError
from tabmind_export.progress import print_json_line
from tabmind_export.source.pipeline import export_model


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tabmind_export", description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a hub id, or a folder with safetensors weights")
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="the model folder to write")
    parser.add_argument("--revision", help="a branch, tag or commit on the hub")
    parser.add_argument("--fast", action="store_true", help="round to nearest instead of calibrating")
    args = parser.parse_args(argv)
    try:
        result = export_model(args.model, args.out, revision=args.revision, fast=args.fast, report=print_json_line)
    except TabmindError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"The export could not read or write a file: {error}. Check the path, its rights and free space.")
    except Exception as error:
        traceback.print_exc()
        return _fail(f"The export failed unexpectedly ({error!r}). If memory did not run out, please report this.")
    print(json.dumps({"result": asdict(result)}), flush=True)
    return 0


def _fail(message: str) -> int:
    print(json.dumps({"error": message}), flush=True)
    return 1


if __name__ == "__main__":
    sys.exit(main())
