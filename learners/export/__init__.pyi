from .conversion import to_int8 as to_int8
from .conversion import to_onnx as to_onnx
from .operations import count_macs as count_macs
