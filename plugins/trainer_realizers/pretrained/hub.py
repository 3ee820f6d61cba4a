"""Gets models from transformers, without running their code or writing to their repositories."""

import copy
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from torch import Tensor

from trainer.api import ConfigError, require_extra

#: Without it, transformers has the hub open a pull request on a model that lacks safetensors.
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


def read_architecture(source: str) -> str:
    with _fetching(source):
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    return str(config.to_json_string(use_diff=False))


def read_json(source: str, name: str) -> Any:
    """One of the model's files, or `None` if it has no such file."""
    with _fetching(source):
        try:
            is_local = Path(source).is_dir()
            file = Path(source, name) if is_local else Path(hf_hub_download(source, name))
            return json.loads(file.read_bytes())
        except (FileNotFoundError, EntryNotFoundError):
            return None


def untrained_network(
    settings: Mapping[str, Any], options: Mapping[str, Any], *, predicts_tokens: bool = False
) -> Any:
    # These keys can name a kernel to download, which would be remote code.
    harmless = {key: value for key, value in settings.items() if "_implementation" not in key}
    with _naming_missing_packages():
        config = transformers.AutoConfig.for_model(**harmless)
        if predicts_tokens and type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            raise ConfigError(f"a {config.model_type} model predicts no tokens.", "features")
        kind = _model_class(predicts_tokens)
        return kind.from_config(config, trust_remote_code=False, **options).float()


def trained_weights(
    source: str, config: Any, options: Mapping[str, Any] = {}, *, predicts_tokens: bool = False
) -> dict[str, Tensor]:
    """Those that the source has, under the names of the installed transformers."""
    with _fetching(source):
        file = getattr(config, "transformers_weights", None)  # It overrules `use_safetensors`.
        if file and not file.endswith((".safetensors", ".safetensors.index.json")):
            raise ValueError(f"its weights are in {file}, and only safetensors files are read.")
        trained, report = _model_class(predicts_tokens).from_pretrained(
            source,
            config=copy.deepcopy(config),
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            **options,
        )
    missing = set(report["missing_keys"])
    return {name: tensor for name, tensor in trained.state_dict().items() if name not in missing}


def _model_class(predicts_tokens: bool) -> Any:
    return transformers.AutoModelForCausalLM if predicts_tokens else transformers.AutoModel


@contextmanager
def _fetching(source: str) -> Iterator[None]:
    try:
        with _quietly(), _without_conversion(), _naming_missing_packages():
            yield
    except (OSError, ValueError) as error:
        reason = _first_line(error)
        if "file named model.safetensors" in reason:
            reason = (
                "it has no model.safetensors. Weights in a .bin file are a pickle, which is not "
                "read. If you trust it, load it with transformers, and name the folder that "
                "save_pretrained writes."
            )
        raise ConfigError(f'cannot load the model "{source}": {reason}', "model") from None


@contextmanager
def _quietly() -> Iterator[None]:
    """Transformers would list the classifier's weights as unexpected."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def _without_conversion() -> Iterator[None]:
    before = os.environ.get(_NO_CONVERSION)
    os.environ[_NO_CONVERSION] = "1"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(_NO_CONVERSION, None)
        else:
            os.environ[_NO_CONVERSION] = before


@contextmanager
def _naming_missing_packages() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if "timm" in str(error).lower():
            require_extra("timm", "timm")
        raise ConfigError(f"the model cannot be built: {_first_line(error)}", "model") from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
