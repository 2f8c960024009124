from .contenders import example_task as example_task
from .figure import plot_profile as plot_profile
from .processor import processor_name as processor_name
from .table import ProfileOptions as ProfileOptions
from .table import profile as profile
from .timing import Latency as Latency
from .timing import latency as latency
from .timing import time_calls as time_calls
