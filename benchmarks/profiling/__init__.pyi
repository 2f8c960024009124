from .processor import processor_name as processor_name
from .timing import Latency as Latency
from .timing import latency as latency
from .timing import time_calls as time_calls
