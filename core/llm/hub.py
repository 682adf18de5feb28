"""Find a model's files: in a folder, in the hub's cache, or, the first time only, on the hub."""

import io
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from caveat.core.errors import CaveatError, first_line
from caveat.core.llm.identity import ModelIdentity, fingerprint
from caveat.core.progress import Progress, silent

# Only the hub's plain HTTP transfer can be stopped from its progress callback. The hub reads these on import.
os.environ.setdefault("HF_HUB_DISABLE_XET", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_TOKENIZERS = ("tokenizer.json", "tokenizer.model", "vocab.json")
_SMALL_FILES = {
    *_TOKENIZERS,
    "added_tokens.json",
    "chat_template.jinja",
    "generation_config.json",
    "merges.txt",
    "model.safetensors.index.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
}


def _whole_weights(path: Path) -> bool:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy"):
            return True
    except (SafetensorError, OSError):
        return False


def _whole_json(path: Path) -> bool:
    try:
        return isinstance(json.loads(path.read_bytes()), dict)
    except (ValueError, OSError):
        return False


def _faults(folder: Path) -> list[str]:
    """The names of the files that a model needs, and that are missing here or cut short."""
    faults = [path.name for path in sorted(folder.glob("*.json")) if path.name in _SMALL_FILES]
    faults = [name for name in ["config.json", *faults] if not _whole_json(folder / name)]
    weights = ["model.safetensors"]
    index = folder / "model.safetensors.index.json"
    if _whole_json(index):
        weights = sorted(set(json.loads(index.read_bytes()).get("weight_map", {}).values()))
    faults += [name for name in weights if not _whole_weights(folder / name)]
    return faults if any((folder / name).exists() for name in _TOKENIZERS) else [*faults, "tokenizer.json"]


def _repository(name: str) -> Path:
    """In the hub's cache, whose layout is documented. Importing its client would take a tenth of a second."""
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")]))


def _snapshot(name: str) -> Path | None:
    try:
        folder = _repository(name) / "snapshots" / (_repository(name) / "refs" / "main").read_text().strip()
    except (OSError, ValueError):
        return None
    return folder if (folder / "config.json").is_file() else None


def local_folder(name: str) -> Path | None:
    """Where the model's files are, if they are all on this machine. Never touches the network."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if faults := _faults(folder):
            raise CaveatError(
                f"the model folder {folder} has no whole {faults[0]}; "
                "it needs a configuration, a tokenizer and safetensors weights"
            )
        return folder
    snapshot = _snapshot(name)
    return snapshot if snapshot and not _faults(snapshot) else None


def identify(name: str, folder: Path) -> ModelIdentity:
    if Path(name).expanduser().is_dir():
        return ModelIdentity(str(folder.resolve()), None, fingerprint(folder))
    return ModelIdentity(name, folder.name, fingerprint(folder))


def local_identity(name: str) -> ModelIdentity | None:
    folder = local_folder(name)
    return identify(name, folder) if folder else None


def fetch(name: str, progress: Progress = silent) -> Path:
    """The model's folder, downloaded if need be. An exception from `progress` stops the download."""
    if folder := local_folder(name):
        return folder
    _download(name, _listing(name), progress)
    if folder := local_folder(name):
        _remove_partial_files(name)
        return folder
    raise CaveatError(f"the download of {name} was cut short; try again")


def _remove_partial_files(name: str) -> None:
    """Those of downloads that were killed. They cannot be resumed, and every file is whole by now."""
    for path in _repository(name).glob("blobs/*.incomplete"):
        with suppress(OSError):  # On Windows, another process may still be writing it.
            path.unlink()


def _gated(name: str) -> CaveatError:
    return CaveatError(f"{name} is gated: accept its terms on the hub, and run `hf auth login`")


def _listing(name: str) -> dict[str, int]:
    """The files to download, with their sizes."""
    from huggingface_hub import HfApi, errors

    unknown = f"unknown model {name!r}: it is no folder, and the hub has no public model of that name"
    try:
        info = HfApi().model_info(name, files_metadata=True, timeout=20)
    except errors.GatedRepoError as error:
        raise _gated(name) from error
    except errors.HFValidationError as error:
        raise CaveatError(unknown) from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        refused = f"cannot download {name}: the hub answered with status {status}"
        raise CaveatError(unknown if status in (401, 403, 404) else refused) from error
    except Exception as error:  # The hub's HTTP client, and so its exceptions, change between versions.
        raise CaveatError(
            f"cannot download {name}: no connection to the hub ({first_line(error)}); "
            "a model needs the network once, or give a folder"
        ) from error
    sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}
    weights = sorted(file for file in sizes if file.startswith("model") and file.endswith(".safetensors"))
    weights = (
        ["model.safetensors"] if "model.safetensors" in weights else [w for w in weights if "/" not in w]
    )
    if not weights or "config.json" not in sizes:
        raise CaveatError(
            f"{name} is no transformers model with safetensors weights; pickles are never loaded"
        )
    # The configuration comes last, so that a snapshot which has it has everything.
    return {file: sizes[file] for file in [*sorted(_SMALL_FILES & sizes.keys()), *weights, "config.json"]}


def _is_refusal(error: BaseException | None) -> bool:
    from huggingface_hub import errors

    while error is not None and not isinstance(error, errors.HfHubHTTPError):
        error = error.__cause__
    return error is not None and (
        isinstance(error, errors.GatedRepoError) or error.response.status_code == 401
    )


def _download(name: str, sizes: dict[str, int], progress: Progress) -> None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import logging, tqdm

    logging.set_verbosity_error()
    stage, done, total = f"Downloading {name}", 0, sum(sizes.values())
    interruption: list[Exception] = []

    class Bar(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            self.received = kwargs.get("initial", 0)
            super().__init__(*args, **{**kwargs, "file": io.StringIO()})

        def update(self, n: float | None = 1) -> None:
            self.received += n or 0
            try:
                progress(stage, min(done + self.received, total), total)
            except Exception as error:
                interruption.append(error)
                raise

    snapshot = _snapshot(name)
    damaged = _faults(snapshot) if snapshot else []
    for file, size in sizes.items():
        progress(stage, done, total)
        try:
            hf_hub_download(name, file, force_download=file in damaged, tqdm_class=Bar)
        except Exception as error:
            if interruption:
                raise interruption[0] from None
            if _is_refusal(error):  # The hub lists a gated model's files to anyone.
                raise _gated(name) from error
            raise CaveatError(
                f"the download of {name} was cut short ({first_line(error)}); try again"
            ) from error
        done += size
    progress(stage, total, total)
