"""The tutorial's commands, each in a process of its own and from an empty cache, as a new user runs them."""

import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "your-motor.md").read_text("utf-8")


def blocks(kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_nameplate_to_verdict(benchmark, tmp_path):
    (tmp_path / "nameplate.toml").write_text(blocks("toml")[0], "utf-8")
    subprocess.run([sys.executable, "-c", blocks("python")[0]], cwd=tmp_path, check=True)
    fresh = os.environ | dict.fromkeys(["STATORBENCH_CACHE", "NUMBA_CACHE_DIR"], str(tmp_path / "cache"))

    def run():
        for line in blocks("sh")[:3]:  # calibrate, train, diagnose
            words = [str(Path(sys.executable).with_name("statorbench")), *line.split()[1:]]
            printed = subprocess.run(words, cwd=tmp_path, env=fresh, check=True, capture_output=True).stdout
        return printed

    assert b"short-b" in benchmark.pedantic(run, rounds=1)
