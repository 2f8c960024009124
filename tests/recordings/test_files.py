import logging

from statorbench.recordings import files


def test_a_cached_file_is_made_once_and_a_large_cache_is_reported(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("STATORBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(files, "LARGE_CACHE_BYTES", 150)
    caplog.set_level(logging.INFO, "statorbench")
    for letter in "ab":
        files.make_once(tmp_path / "datasets" / "one.h5", lambda path, x=letter: path.write_text(100 * x))
    assert (tmp_path / "datasets" / "one.h5").read_text() == 100 * "a"
    assert not caplog.text
    files.make_once(tmp_path / "public" / "two.h5", lambda path: path.write_text(100 * "c"))
    assert f"The cache in {tmp_path} now holds" in caplog.text
