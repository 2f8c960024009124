"""The on-line study: how soon a model notices a fault, and how many false alarms that costs."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
