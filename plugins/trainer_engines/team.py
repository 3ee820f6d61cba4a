"""What `torchrun` tells a process, before torch is loaded."""

import os


def has_company() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ
