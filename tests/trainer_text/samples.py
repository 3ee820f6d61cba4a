from tests.testing.sampling import sample

LAYERS = [sample("text", length=5)]

REALIZERS = [
    ("find_tokenizers", "[a] | type = text\n[b] | type = embedding | in_dim = 9 | out_dim = 2")
]
