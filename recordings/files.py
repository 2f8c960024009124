"""Writing files safely, the cache folder, and digests."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from statorbench.recordings.errors import InputError

StrPath = str | os.PathLike[str]


def cache_dir() -> Path:
    """Return the folder for downloads and simulated datasets."""
    return Path(os.environ.get("STATORBENCH_CACHE") or platformdirs.user_cache_dir("statorbench"))


def check_output(path: StrPath, *, force: bool) -> None:
    """Refuse an output that can't be written. Call it before long work."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Name a file.")
    if target.exists() and not force:
        raise InputError(f"{target} exists. Choose another name, or replace it with --force.")


@contextmanager
def atomic_path(path: StrPath, *, force: bool = True) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block ends well."""
    target = Path(path)
    check_output(target, force=force)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        check_output(target, force=force)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: StrPath, text: str, *, force: bool = True) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path, force=force) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def digest(value: object) -> str:
    """Return a short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def source_digest(files: Iterable[Path]) -> str:
    """Return a hash of source files that ignores their folder and their line endings."""
    return digest(sorted(file.read_text(encoding="utf-8") for file in files))
