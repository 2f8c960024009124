import hashlib
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from statorbench.recordings import InputError, open_public
from statorbench.recordings.phasors import symmetrical_components
from statorbench.recordings.public import itsc
from statorbench.recordings.public.fetching import Download, GitFolder, hash_files
from statorbench.recordings.splits import TEST, assign_parts


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """An empty cache and no mirror."""
    monkeypatch.setenv("STATORBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("STATORBENCH_MIRROR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "site"
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "repository"
    files = {"a.csv": b"1\n", "b.csv": b"2\n"}
    for name, data in {
        **{f"sets/wanted/{name}": data for name, data in files.items()},
        "big": b"big",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)

    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True).strip()

    git("init")
    git("config", "uploadpack.allowFilter", "true")
    git("config", "uploadpack.allowAnySHA1InWant", "true")
    git("add", ".")
    git("commit", "-m", "Publish")
    origin = GitFolder(folder.as_uri(), git("rev-parse", "HEAD"), "sets/wanted", hash_files(files))
    (folder / "sets/wanted/a.csv").write_text("changed later")
    git("commit", "-am", "Change")
    # Without this object, a clone of more than the wanted folder fails.
    blob = git("rev-parse", "HEAD:big")
    unwanted = folder / ".git/objects" / blob[:2] / blob[2:]
    unwanted.chmod(0o600)
    unwanted.unlink()
    return origin, files


def test_itsc_follows_its_protocol(mirror):
    dataset = open_public("itsc")
    table = dataset.recordings
    assert dataset.signals.shape == (65, 3, 1000)
    assert dataset.labels == ("healthy", *(f"{phase}-{level}0" for phase in "abc" for level in range(1, 5)))
    assert table.set_index("group").loc["SC_A0_B3_C0_004", ["label", "repetition"]].tolist() == ["b-30", 4]
    for fold in range(5):
        tested = table[assign_parts(dataset, dataset.header.split, fold) == TEST]
        assert (len(tested), set(tested["repetition"])) == (13, {fold + 1})
    unbalance = np.abs(symmetrical_components(dataset.signals[:], 60, 1000).unbalance)
    medians = table.assign(unbalance=unbalance).groupby("label")["unbalance"].median()
    assert medians[["healthy", "a-20", "a-40"]].tolist() == pytest.approx([0.03, 0.18, 0.30], abs=0.06)


def test_usp_generator_follows_its_protocol(mirror):
    dataset = open_public("usp-generator")
    table = dataset.recordings
    assert dataset.header.channels == ("va", "vb", "vc", "ia", "ib", "ic", "i_field", "speed")
    assert dataset.signals.shape == (3977, 8, 128)
    assert table["label"].value_counts().to_dict() == {
        "phase-to-ground": 1944,
        "turn": 672,
        "healthy": 663,
        "phase-to-phase": 432,
        "two-phase-to-ground": 144,
        "three-phase": 122,
    }
    assert table["group"][3314:].tolist() == table["group"][:3314:5].tolist()
    np.testing.assert_array_equal(dataset.lead_in[::5], dataset.signals[3314:])
    tested = table[assign_parts(dataset, dataset.header.split, 0) == TEST]
    assert set(tested["operating_point"]) == {"ACT1000_REA-1300", "ACT1500_REA-900"}


def test_a_set_is_converted_once_and_then_needs_no_archive(mirror, bare, site, monkeypatch):
    folder, url = site
    (folder / "set.zip").write_bytes((mirror / "Cropped_Signals_SF.zip").read_bytes())
    monkeypatch.setattr(itsc, "ORIGIN", replace(itsc.ORIGIN, url=f"{url}/set.zip"))
    conversions, convert = [], itsc.convert
    monkeypatch.setattr(itsc, "convert", lambda path: conversions.append(convert(path)))
    with ThreadPoolExecutor(2) as pool:
        assert [len(dataset) for dataset in pool.map(open_public, ["itsc"] * 2)] == [65, 65]
    (folder / "set.zip").unlink()
    (bare / "downloads/set.zip").unlink()
    assert (len(open_public("itsc")), len(conversions)) == (65, 1)


def test_a_download_is_verified_and_kept(bare, site):
    folder, url = site
    download = Download(f"{url}/set.zip", hashlib.sha256(b"right").hexdigest())
    with pytest.raises(InputError, match=r"404.*Put set\.zip.*downloads.*STATORBENCH_MIRROR"):
        download.fetch()
    (folder / "set.zip").write_bytes(b"wrong")
    with pytest.raises(InputError, match="SHA256"):
        download.fetch()
    (folder / "set.zip").write_bytes(b"right")
    download.fetch()
    (folder / "set.zip").unlink()
    assert download.fetch().read_bytes() == b"right"


def test_a_mirror_is_verified_and_never_passed_over(bare, site, tmp_path, monkeypatch):
    folder, url = site
    (folder / "set.zip").write_bytes(b"right")
    download = Download(f"{url}/set.zip", hashlib.sha256(b"right").hexdigest())
    monkeypatch.setenv("STATORBENCH_MIRROR", str(tmp_path))
    with pytest.raises(InputError, match="mirror lacks"):
        download.fetch()
    (tmp_path / "set.zip").write_bytes(b"wrong")
    with pytest.raises(InputError, match="not the published file"):
        download.fetch()


def test_a_clone_takes_one_folder_at_the_pinned_commit(bare, repository):
    origin, files = repository
    assert origin.fetch() == files
    assert [path.name for path in (bare / "downloads").iterdir()] == ["wanted"]
    with pytest.raises(InputError, match="hash differs"):
        replace(origin, content_hash="other").fetch()


def test_a_failed_clone_says_what_to_put_where(bare, repository, tmp_path):
    with pytest.raises(InputError, match=r"downloads, as wanted or wanted\.tar\.bz2"):
        replace(repository[0], url=(tmp_path / "nowhere").as_uri()).fetch()
    assert not list((bare / "downloads").iterdir())
