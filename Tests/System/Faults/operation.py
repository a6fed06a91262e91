"""What a test has to say about one operation."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Operation:
    name: str
    # A command line, or a function that runs something and gives a CompletedProcess.
    command: str | Callable
    # Raises unless the output of a success is right. It gets the machine and the output.
    check: Callable = lambda machine, output: None
    # For one that stores: False if all is as it was, True if it is all done. Else it raises.
    is_done: Callable | None = None
    # Patterns of the files that it may change.
    touches: tuple = ()
    # Command lines, or functions of the machine, that set the scene.
    prepare: tuple = ()
    world: str = "furnished"
    # Its exit status and the tries that it costs, with no fault.
    status: int = 0
    tries: int = 0
    # Raises unless the output of a failure is harmless. By default there must be none.
    check_partial: Callable | None = None
    # Whether its output is a report that must equal that of a run with no fault.
    is_report: bool = False
    # Kinds of fault that it is spared.
    skips: tuple = ()

    def run(self, machine):
        if callable(self.command):
            return self.command(machine)
        return machine.run(self.command)
