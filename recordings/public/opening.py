"""Opening a public data set by name."""

import importlib
import logging
from pathlib import Path

from statorbench.recordings.dataset import Dataset
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.files import cache_dir, make_once, source_digest
from statorbench.recordings.public.catalogue import PUBLIC
from statorbench.recordings.storage import read_dataset

logger = logging.getLogger(__name__)


def open_public(name: str) -> Dataset:
    """Return a public data set. The first call fetches, verifies and converts it; later ones read the cache."""
    if name not in PUBLIC:
        raise InputError(f"There is no public data set {name!r}. {suggest(name, PUBLIC)}")
    converter = importlib.import_module(f"statorbench.recordings.public.{name.replace('-', '_')}")
    path = cache_dir() / "public" / f"{name}-{source_digest([Path(str(converter.__file__))])}.h5"

    def convert(path: Path) -> None:
        logger.info("Preparing %s. This happens once.", name)
        converter.convert(path)

    if not path.exists():  # a filled cache may be read-only, and take no lock
        make_once(path, convert)
    return read_dataset(path)
