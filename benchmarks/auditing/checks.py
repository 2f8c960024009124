"""All checks, in one call."""

from statorbench.benchmarks.auditing.channels import find_label_channels
from statorbench.benchmarks.auditing.circumstances import (
    check_before_onset,
    check_length,
    check_operating_point,
    check_start,
    measure_opening,
)
from statorbench.benchmarks.auditing.duplicates import find_duplicates
from statorbench.benchmarks.auditing.finding import Finding
from statorbench.benchmarks.auditing.sample import draw_sample
from statorbench.recordings.dataset import Dataset


def audit(dataset: Dataset) -> list[Finding]:
    """Return a finding for each check, flagged where it found a shortcut. The result is the same every time."""
    sample = draw_sample(dataset.recordings)
    opening = measure_opening(dataset, sample)
    return [
        find_duplicates(dataset),
        find_label_channels(dataset, sample),
        check_before_onset(dataset),
        check_start(dataset.header, sample, opening),
        check_length(sample),
        check_operating_point(dataset.header, sample, opening),
    ]
