"""Gets the tokenizer of a pretrained model, without running that model's code."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from trainer.api import ConfigError, lazy_module, require_extra
from trainer_text.tokenizing import PAD

transformers = lazy_module("transformers")
hub = lazy_module("huggingface_hub")

#: What an encoder takes, unless it says less.
_USUAL_LENGTH = 512


def fetch_tokenizer(source: str) -> str:
    """Of a `.json` file, a folder or a name on the hub. It says which id pads."""
    if source.lower().endswith(".json"):
        try:
            tokenizer = Tokenizer.from_file(source)
        except Exception as error:  # The library raises nothing narrower.
            raise ConfigError(f"cannot read {source}: {error}", "tokenizer") from None
        pad = (tokenizer.padding or {}).get("pad_token")
    else:
        wrapper = _from_hub(source)
        # A mark that also ends a text would make real tokens look like padding.
        tokenizer, pad = wrapper.backend_tokenizer, wrapper.pad_token
        pad = None if pad in (wrapper.eos_token, wrapper.unk_token) else pad
    if pad is None:
        tokenizer.add_special_tokens([pad := PAD])
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id(pad), pad_token=pad)
    return str(tokenizer.to_str())


def usual_length(source: str) -> int:
    """The most tokens that the model was trained on."""
    length = min(_from_hub(source).model_max_length, _USUAL_LENGTH)
    settings, _ = transformers.PretrainedConfig.get_config_dict(source)
    length = min(length, settings.get("max_position_embeddings") or length)
    name = "sentence_bert_config.json"
    try:
        file = Path(source, name) if Path(source).is_dir() else hub.hf_hub_download(source, name)
        return int(json.loads(Path(file).read_bytes()).get("max_seq_length") or length)
    except (OSError, hub.errors.EntryNotFoundError):
        return int(length)


def _from_hub(source: str) -> Any:
    require_extra("pretrained", "transformers")
    try:
        wrapper = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except (OSError, ValueError, TypeError, KeyError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ConfigError(
            f'cannot load a tokenizer from "{source}": {reason}', "tokenizer"
        ) from None
    # Without any of its files, transformers makes one that knows its special tokens alone.
    if not hasattr(wrapper, "backend_tokenizer") or len(wrapper) <= len(wrapper.all_special_ids):
        raise ConfigError(f'"{source}" has no tokenizer that can be stored.', "tokenizer")
    return wrapper
