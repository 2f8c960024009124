"""Writing a report from a study's folder alone."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from statorbench.benchmarks.folder import Folder
from statorbench.recordings.files import StrPath, digest, source_digest, write_text

OUTPUTS = ("results.csv", "summary.csv", "differences.csv", "report.md", "report.html", "tables.tex")


@dataclass(frozen=True)
class Report:
    """`results` has a row for each cell, seed and fold, and `summary` the scores with their intervals."""

    folder: Path
    results: pd.DataFrame
    summary: pd.DataFrame


def report_study(folder: StrPath) -> Report:
    """Write a study's tables, figures and report again. No dataset or learner is needed."""
    study = Folder(folder)
    study.read_study()
    with study.locked():
        return write_report(study, reuse=False)


def write_report(folder: Folder, *, reuse: bool) -> Report:
    """With `reuse`, leave a report alone if nothing that it rests on has changed."""
    stamp = folder.path / ".reported"
    kept = sorted(file.name for file in folder.path.glob("*/*.json.xz"))
    code = source_digest(Path(__file__).parents[1].rglob("*.py"))
    state = digest([source_digest([folder.path / "study.json"]), kept, code])
    whole = all((folder.path / name).exists() for name in (*OUTPUTS, stamp.name))
    if not (reuse and whole and stamp.read_text() == state):
        from statorbench.benchmarks.reports.document import write_all

        stamp.unlink(missing_ok=True)
        write_all(folder)
        write_text(stamp, state)
    return Report(folder.path, _read(folder.path / "results.csv"), _read(folder.path / "summary.csv"))


def _read(path: Path) -> pd.DataFrame:
    text = ("dataset", "experiment", "snr_db", "variant", "published_percent")
    table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(text, str))
    return table.fillna({name: "" for name in text if name in table})
