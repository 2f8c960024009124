"""Writing files safely, the cache folder, and digests."""

import hashlib
import json
import logging
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from statorbench.recordings.errors import InputError

logger = logging.getLogger(__name__)
StrPath = str | os.PathLike[str]
LARGE_CACHE_BYTES = 5e9


def cache_dir() -> Path:
    """Return the folder for downloads and simulated datasets."""
    return Path(os.environ.get("STATORBENCH_CACHE") or platformdirs.user_cache_dir("statorbench"))


def make_once(path: Path, make: Callable[[Path], object]) -> None:
    """Make a file in the cache, unless another process is or was faster. Say so if the cache has grown large."""
    from filelock import FileLock  # slow to import, and `list` needs this module

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if path.exists():
            return
        make(path)
    if (size := _cache_bytes()) > LARGE_CACHE_BYTES:
        logger.info(
            "The cache in %s now holds %.1f GB. It is safe to delete between runs.", cache_dir(), size / 1e9
        )


def _cache_bytes() -> int:
    size = 0
    for folder, _, names in os.walk(cache_dir()):
        for name in names:
            with suppress(OSError):  # another process may just have renamed it
                size += Path(folder, name).stat().st_size
    return size


def check_output(path: StrPath, *, force: bool, inputs: Iterable[object] = ()) -> None:
    """Refuse an output that can't be written, or is one of the files among `inputs`. Call it before long work."""
    target = Path(path)
    files = (Path(each) for each in inputs if isinstance(each, str | os.PathLike))
    if target.exists() and any(file.exists() and file.samefile(target) for file in files):
        raise InputError(f"{target} is also an input, and would be lost. Choose another name.")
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
