from tests.cli.conftest import model

__all__ = ["model"]
