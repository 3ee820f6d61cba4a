"""What `torchrun` tells a process, before torch is loaded."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Team:
    """A process's place among those that `torchrun` started. Alone, it leads a team of one."""

    #: This process's number, from 0, over all machines.
    rank: int = 0
    #: The number of processes.
    size: int = 1

    @classmethod
    def of_this_process(cls) -> "Team":
        """Other programs set RANK or WORLD_SIZE too, so it takes both."""
        rank, size = os.environ.get("RANK", ""), os.environ.get("WORLD_SIZE", "")
        is_team = rank.isdecimal() and size.isdecimal() and int(size) > 1
        return cls(int(rank), int(size)) if is_team else cls()

    @property
    def leads(self) -> bool:
        """Whether it is the first, which alone prints and writes files."""
        return self.rank == 0
