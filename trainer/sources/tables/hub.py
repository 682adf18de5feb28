"""Fetch Collu-Bench from the Hugging Face hub."""

from pathlib import Path

from caveat.core.errors import CaveatError, first_line
from caveat.core.progress import Progress
from caveat.core.requests import COLLU_BENCH


def is_on_the_hub(source: Path) -> bool:
    """A local copy of that name goes first. No other name is sent there, since it may be a mistyped path."""
    return source.as_posix().lower() == COLLU_BENCH and not source.exists()


def fetch_collu_bench(progress: Progress) -> Path:
    """Its folder in the hub's cache. Once it is there, no network is needed."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars, logging

    logging.set_verbosity_error()
    disable_progress_bars()
    progress(f"Downloading {COLLU_BENCH}", 0, 0)
    try:
        return Path(str(snapshot_download(COLLU_BENCH, repo_type="dataset", allow_patterns=["*.parquet"])))
    except Exception as error:  # The hub's HTTP client, and so its exceptions, change between versions.
        raise CaveatError(
            f"cannot download {COLLU_BENCH} ({first_line(error)}): try again, or give a local copy"
        ) from error
