from .display import online_rows as online_rows
from .display import plot_online as plot_online
from .scenario import OnlineOptions as OnlineOptions
from .scenario import check_online as check_online
from .study import run_online as run_online
