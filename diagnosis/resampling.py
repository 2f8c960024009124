"""Bringing a stream down to a lower rate, with the same samples however it is cut into chunks."""

from fractions import Fraction

import numpy as np

from statorbench.recordings.dataset import Signals

REACH = 12  # of the filter on each side, in output samples
CUTOFF = 0.85  # of the output's Nyquist frequency
KAISER_BETA = 7.0  # about 70 dB in the stop band
MOST_PHASES = 1000


class Downsampler:
    """A zero-phase polyphase filter. Output sample k stands at the time of input sample k * `ratio`."""

    def __init__(self, ratio: float) -> None:
        from scipy.signal import firwin, upfirdn

        self.ratio = Fraction(ratio).limit_denominator(max(1, int(MOST_PHASES / ratio)))
        self._down, self._up = self.ratio.as_integer_ratio()
        taps = firwin(2 * REACH * self._down + 1, CUTOFF / self._down, window=("kaiser", KAISER_BETA))
        self._taps = taps * self._up
        self._upfirdn = upfirdn
        self._margin = -(-REACH // self._up) * self._down  # the reach in input samples, in whole periods
        self._reach = -(-REACH * self._down // self._up)
        self._held: Signals | None = None
        self._first = 0  # the number of the first input sample held; always a whole period
        self._made = 0

    def push(self, chunk: Signals) -> tuple[Signals, Signals]:
        """Return the output that `chunk` completes: filtered, and as the nearest raw samples."""
        held = chunk.copy() if self._held is None else np.concatenate([self._held, chunk], axis=1)
        self._held = held
        return self._emit(self._first + held.shape[1] - self._reach)

    def finish(self) -> tuple[Signals, Signals] | None:
        """Return the last output, which no later input will complete."""
        if self._held is None or self._held.shape[1] == 0:
            return None
        end = self._first + self._held.shape[1]
        self._held = _mirrored(self._held, 0, self._reach + 1)
        return self._emit(end)

    def _emit(self, end: int) -> tuple[Signals, Signals]:
        assert self._held is not None
        stop = (end - 1) * self._up // self._down + 1
        if stop <= self._made:
            return self._held[:, :0], self._held[:, :0]
        if self._made == 0:
            start = _mirrored(self._held[:, : self._reach + 1], self._margin, 0)[:, : self._margin]
            self._held, self._first = np.concatenate([start, self._held], axis=1), -self._margin
        wanted = np.arange(self._made, stop)
        shift = REACH - self._first // self._down * self._up
        filtered = self._upfirdn(self._taps, self._held, self._up, self._down)[:, wanted + shift]
        raw = self._held[:, wanted * self._down // self._up - self._first]
        first = stop // self._up * self._down - self._margin
        self._held, self._first, self._made = self._held[:, first - self._first :], first, stop
        return filtered.astype(np.float32), raw


def _mirrored(signals: Signals, before: int, after: int) -> Signals:
    """Continue through each end with the same value and slope, so that the filter sees no step."""
    return np.pad(signals, ((0, 0), (before, after)), mode="reflect", reflect_type="odd")
