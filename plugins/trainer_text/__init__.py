"""Text: as a column type, as an input of tokens, and for language models."""

from trainer.api import Component, hookimpl
from trainer_text.bag import EmbedWords, Text
from trainer_text.language.components import CheckCorpus, Corpus, Generate
from trainer_text.sequence import FindTokenizers, TextInput


@hookimpl
def trainer_components() -> list[type[Component]]:
    return [Text, EmbedWords, TextInput, FindTokenizers, Corpus, CheckCorpus, Generate]
