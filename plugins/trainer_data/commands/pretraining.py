"""The arguments `--pretrained` and `--tuning` of `init`."""

from typing import Literal, NamedTuple

from trainer.api import ConfigError


class Pretraining(NamedTuple):
    model: str | None = None
    tuning: Literal["frozen", "lora", "full"] | None = None

    def refuse_for(self, data: str) -> None:
        if self.model:
            raise ConfigError(f"--pretrained is for text and for whole images, not for {data}.")
