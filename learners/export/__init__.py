"""From a trained network to one ONNX file, in fp32 or int8."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
