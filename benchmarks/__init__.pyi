from .catalogue import built_in_toml as built_in_toml
from .catalogue import built_ins as built_ins
from .datasets import open_dataset as open_dataset
from .training import finish_model as finish_model
from .training import open_model as open_model
from .training import train as train
