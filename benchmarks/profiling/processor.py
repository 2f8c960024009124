"""The processor that a timing was taken on, and how many of its threads were used."""

import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from threadpoolctl import threadpool_limits

# Virtual machines often hide the model, and these decide fp32 and int8 speed.
EXTENSIONS = ("avx2", "avx512f", "avx_vnni", "avx512_vnni", "amx_int8", "asimddp", "i8mm")


@cache
def processor_name(device: str = "cpu") -> str:
    """Return the device's name and, for a CPU on Linux, its vector extensions: "AMD EPYC (avx2)"."""
    if device != "cpu":
        import torch

        return torch.cuda.get_device_name(device)
    system = platform.system()
    if system == "Darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    if system != "Linux":
        return platform.processor()
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    flags = facts.get("flags", facts.get("Features", "")).split()
    extensions = ", ".join(name for name in EXTENSIONS if name in flags)
    return f"{facts.get('model name', platform.machine())} ({extensions})".removesuffix(" ()")


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """Give BLAS, OpenMP and PyTorch that many threads. An ONNX Runtime session keeps its own."""
    with ExitStack() as undo:
        if torch := sys.modules.get("torch"):
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        undo.enter_context(threadpool_limits(count))
        yield
