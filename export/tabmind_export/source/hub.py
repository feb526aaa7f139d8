"""Downloads into huggingface_hub's cache, with progress in bytes and errors that say what to do."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

import requests
from huggingface_hub import (
    HfFileMetadata,
    constants,
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.file_download import repo_folder_name

from tabmind.errors import TabmindError
from tabmind_export.progress import Progress, Report

_POLL_SECONDS = 0.25


def download_config(repo: str, revision: str | None) -> Path:
    """Fetch config.json and return its snapshot folder, which is named after the resolved commit."""
    with _explained(repo):
        return Path(hf_hub_download(repo, "config.json", revision=revision)).parent


def download(repo: str, commit: str, files: Sequence[str], report: Report) -> None:
    """Fetch those of `files` that the repository has."""
    blobs = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=repo, repo_type="model"), "blobs")
    with _explained(repo), ThreadPoolExecutor(1) as pool:
        uncached = [file for file in files if try_to_load_from_cache(repo, file, revision=commit) is None]
        wanted = {file: metadata for file in uncached if (metadata := _metadata(repo, commit, file))}
        step = f"Downloading {repo}"
        done, total = 0, sum(metadata.size or 0 for metadata in wanted.values())
        for file, metadata in wanted.items():
            job = pool.submit(hf_hub_download, repo, file, revision=commit)
            # huggingface_hub 0.36 has no progress callback, so watch its partial file grow.
            while wait([job], _POLL_SECONDS).not_done:
                with suppress(FileNotFoundError):
                    report(
                        Progress(step, done + (blobs / f"{metadata.etag}.incomplete").stat().st_size, total, "bytes")
                    )
            job.result()
            done += metadata.size or 0
            report(Progress(step, done, total, "bytes"))


def _metadata(repo: str, commit: str, file: str) -> HfFileMetadata | None:
    """None if there is no such file to be had."""
    try:
        return get_hf_file_metadata(hf_hub_url(repo, file, revision=commit))
    except errors.OfflineModeIsEnabled:
        return None
    except errors.HfHubHTTPError as error:
        # By status, as mirrors leave out the header that would make this an EntryNotFoundError.
        if error.response is not None and error.response.status_code == 404:
            return None
        raise


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError as error:
        raise TabmindError(f"{repo} is neither a folder nor a hub id such as owner/name. Check the path.") from error
    except (requests.RequestException, errors.OfflineModeIsEnabled) as error:
        raise TabmindError(_explain(repo, error)) from error


def _explain(repo: str, error: BaseException) -> str:
    sign_in = "sign in with `hf auth login` or set HF_TOKEN"
    match error:
        case errors.LocalEntryNotFoundError(__cause__=BaseException() as cause):
            return _explain(repo, cause)
        case errors.GatedRepoError():
            return f"{repo} is gated. Accept its terms at {constants.ENDPOINT}/{repo}, then {sign_in}."
        case errors.RevisionNotFoundError():
            return f"{repo} has no such revision. Give a branch, tag or commit that exists."
        case errors.EntryNotFoundError():
            return f"{repo} has no config.json. Choose a transformers model with safetensors weights."
        case requests.HTTPError(response=requests.Response(status_code=401 | 403 | 404 as status)):
            return (
                f"{repo} is not a folder, and the hub does not offer it (HTTP {status}). "
                f"Check its name; if it is private, {sign_in}."
            )
    return f"{repo} could not be downloaded from {constants.ENDPOINT} ({error}). Check the connection and try again."
