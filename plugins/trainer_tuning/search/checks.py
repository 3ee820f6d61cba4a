"""What `check` says of `[search]`."""

import re

from trainer.api import Blueprint, ConfigError, Diagnostics, Extension
from trainer_tuning.search.space import keys_set_by, parse, refusal, written

#: Trials can be compared only on the same validation rows, and the test set is for afterwards.
_FIXED = re.compile(
    r"(valid_set|test_set|search)\..*|train_set\.(validation_split|group|time|series|label|weight"
    r"|missing|forecast|horizon|season|skip_lines|keep_lines|rename_classes)"
)
#: These speak of the key or the value itself, whatever the other keys are.
_IS_ITSELF_WRONG = re.compile(
    r"[\w.]+ = .*: |unknown |there is no section|.* does not use the param"
)


class CheckSearch(Extension):
    """Tries the ends of each range in `[search]`, and each choice."""

    name = "check_search"
    gives_way = internal = True

    def check(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        section = written(blueprint).section("search")
        for path, value in section.values.items():
            try:
                for doubt in _doubts(path, value, blueprint):
                    diagnostics.note(doubt, section.origin, path)
            except ConfigError as error:
                diagnostics.error(f"{path}: {error.problems[0].message}", section.origin, path)


def _doubts(path: str, value: object, blueprint: Blueprint) -> list[str]:
    if any(map(_FIXED.fullmatch, keys_set_by(path, blueprint))):
        raise ConfigError("it would change what trials are scored on.")
    examples = parse(path, value, blueprint).examples
    refused = {each: why for each in examples if (why := refusal(blueprint, {path: each}))}
    is_alone = len(written(blueprint).section("search").values) == 1
    for why in refused.values():
        if _IS_ITSELF_WRONG.match(why) or (is_alone and len(refused) == len(examples)):
            raise ConfigError(why)
    return [
        f"{path} = {each} fails beside the config's other values: {why}"
        for each, why in refused.items()
    ]
