"""Opening a public data set by name."""

import importlib
import logging
from pathlib import Path

from filelock import FileLock

from statorbench.recordings.dataset import Dataset
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.files import cache_dir, source_digest
from statorbench.recordings.public.catalogue import PUBLIC
from statorbench.recordings.storage import read_dataset

logger = logging.getLogger(__name__)


def open_public(name: str) -> Dataset:
    """Return a public data set. The first call fetches, verifies and converts it; later ones read the cache."""
    if name not in PUBLIC:
        raise InputError(f"There is no public data set {name!r}. {suggest(name, PUBLIC)}")
    converter = importlib.import_module(f"statorbench.recordings.public.{name.replace('-', '_')}")
    path = cache_dir() / "public" / f"{name}-{source_digest([Path(str(converter.__file__))])}.h5"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{name}.lock")):
            if not path.exists():
                logger.info("Preparing %s. This happens once.", name)
                converter.convert(path)
    return read_dataset(path)
