from tests.testing.sampling import sample

LAYERS = [sample("text", length=5)]

REALIZERS = [("find_tokenizers", "[a] | type = text | tokenizer = words.json")]
