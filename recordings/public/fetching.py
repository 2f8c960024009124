"""Getting published files: from the mirror, from an earlier download, or from their source."""

import hashlib
import os
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pooch

from statorbench.recordings.errors import InputError
from statorbench.recordings.files import cache_dir, digest

MIRROR = "STATORBENCH_MIRROR"
PATIENCE_S = 30


@dataclass(frozen=True)
class Download:
    """One file at a web address."""

    url: str
    sha256: str

    def fetch(self) -> Path:
        """Return the verified file."""
        name = PurePosixPath(self.url).name
        mend = f"Put {name}, from {self.url}, into {_shelf()}"
        path = _shelf() / name
        if not path.exists():
            _refuse_mirror(mend)
            try:
                pooch.retrieve(
                    self.url,
                    self.sha256,
                    name,
                    path.parent,
                    downloader=pooch.HTTPDownloader(timeout=PATIENCE_S),
                )
            except (OSError, ValueError) as error:
                raise _failure(error, mend) from None
        if pooch.file_hash(path) != self.sha256:
            raise InputError(f"{path} is not the published file: its SHA-256 differs. {mend}.")
        return path


@dataclass(frozen=True)
class GitFolder:
    """The CSV files in one folder of a git repository, at one commit."""

    url: str
    commit: str
    folder: str
    content_hash: str  # see `hash_files`

    def fetch(self) -> dict[str, bytes]:
        """Return the verified files by name, in sorted order."""
        name = PurePosixPath(self.folder).name
        archive, unpacked = _shelf() / f"{name}.tar.bz2", _shelf() / name
        mend = (
            f"Put the folder {self.folder} of {self.url} (commit {self.commit[:12]}) into {_shelf()}, "
            f"as {unpacked.name} or {archive.name}"
        )
        found = archive if archive.exists() else unpacked
        if not found.exists():
            _refuse_mirror(mend)
            self._clone(unpacked, mend)
        try:
            files = (
                _unpack(found) if found == archive else {f.name: f.read_bytes() for f in found.glob("*.csv")}
            )
        except (tarfile.TarError, EOFError, OSError) as error:
            raise InputError(f"{found} is cut short or damaged ({error}). {mend}.") from None
        files = {name: files[name] for name in sorted(files) if not name.startswith(".")}
        if hash_files(files) != self.content_hash:
            raise InputError(f"{found} does not hold the published files: their hash differs. {mend}.")
        return files

    def _clone(self, target: Path, mend: str) -> None:
        """Fetch one commit without its files, then check out the one folder: the whole is gigabytes."""
        target.parent.mkdir(parents=True, exist_ok=True)
        steps = [
            ["init", "--quiet"],
            ["remote", "add", "origin", self.url],
            ["sparse-checkout", "set", "--no-cone", f"/{self.folder}/"],
            ["fetch", "--quiet", "--depth=1", "--filter=blob:none", "origin", self.commit],
            ["checkout", "--quiet", self.commit],
        ]
        settings = ["core.longpaths=true", "http.lowSpeedLimit=1", f"http.lowSpeedTime={PATIENCE_S}"]
        git = ["git", *(word for setting in settings for word in ("-c", setting))]
        # Inside a git hook, these would point the commands at the user's own repository.
        inherited = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
        environment = {key: value for key, value in os.environ.items() if key not in inherited}
        environment["GIT_TERMINAL_PROMPT"] = "0"
        with tempfile.TemporaryDirectory(dir=target.parent, ignore_cleanup_errors=True) as scratch:
            try:
                for step in steps:
                    subprocess.run(git + step, cwd=scratch, env=environment, check=True, capture_output=True)
                Path(scratch, self.folder).rename(target)
            except subprocess.CalledProcessError as error:
                raise _failure(error.stderr.decode(errors="replace").strip(), mend) from None
            except OSError as error:
                raise _failure(error, mend) from None


def hash_files(files: dict[str, bytes]) -> str:
    """Return a hash of names and contents that ignores line endings, which git may change."""
    return digest(
        {name: hashlib.sha256(data.replace(b"\r", b"")).hexdigest() for name, data in files.items()}
    )


def _unpack(archive: Path) -> dict[str, bytes]:
    with tarfile.open(archive) as tar:
        return {
            PurePosixPath(member.name).name: file.read()
            for member in tar
            if member.isfile() and member.name.endswith(".csv") and (file := tar.extractfile(member))
        }


def _shelf() -> Path:
    return Path(os.environ.get(MIRROR) or cache_dir() / "downloads")


def _refuse_mirror(mend: str) -> None:
    if os.environ.get(MIRROR):
        raise InputError(f"The mirror lacks this data set. {mend}, or unset {MIRROR} to download it.")


def _failure(cause: object, mend: str) -> InputError:
    return InputError(f"The download failed ({cause}). {mend}, or into a folder that {MIRROR} names.")
