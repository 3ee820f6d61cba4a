"""The command."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from trainer.api import Command, ConfigError, Registry, lazy_module, require_extra

if TYPE_CHECKING:
    from trainer_data.commands.serving import server
else:
    server = lazy_module("trainer_data.commands.serving.server")


class Serve(Command):
    """Answer HTTP requests with a model's predictions."""

    name = "serve"
    gives_way = True

    def configure(self, parser: ArgumentParser, registry: Registry) -> None:
        self.add_model_arguments(parser)
        parser.add_argument(
            "--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)"
        )
        parser.add_argument(
            "--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)"
        )
        parser.add_argument(
            "--max-body",
            metavar="BYTES",
            type=int,
            default=10_000_000,
            help="the size of the largest request (default: %(default)s)",
        )

    def run(self, args: Namespace, registry: Registry) -> None:
        if args.port not in range(2**16) or args.max_body < 1:
            raise ConfigError("--port is from 0 to 65535, and --max-body at least 1.")
        require_extra("serve", "starlette", "uvicorn", "python_multipart")
        server.serve(self.load_model(args, registry), args.host, args.port, args.max_body)
