from .catalogue import built_in_toml as built_in_toml
from .catalogue import built_ins as built_ins
from .datasets import open_dataset as open_dataset
