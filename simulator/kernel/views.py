"""The parts of a [row, lane] buffer, for compiled code: `views.machine(buffer).omega` is a row of it."""

from statorbench.simulator.kernel import layout
from statorbench.simulator.kernel.lanes import viewer

machine = viewer(layout.Machine, layout.MACHINE)
drive = viewer(layout.Drive, layout.DRIVE)
watch = viewer(layout.Watch, layout.WATCH)
signals = viewer(layout.Signals, layout.SIGNALS)
targets = viewer(layout.Targets, layout.TARGETS)
network = viewer(layout.Network, layout.NETWORK)
terminals = viewer(layout.Terminal, layout.TERMINALS)
loops = viewer(layout.Loop, layout.LOOPS)
# These begin at a row that the caller names.
values = viewer(layout.Value)
filters = viewer(layout.Filter)
