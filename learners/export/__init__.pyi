from .conversion import to_int8 as to_int8
from .conversion import to_onnx as to_onnx
from .conversion import typical_windows as typical_windows
from .operations import count_macs as count_macs
