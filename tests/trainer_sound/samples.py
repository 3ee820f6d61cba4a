from tests.testing.sampling import sample

LAYERS = [
    sample("log_mel", "1:1:90", rate=1000, bands=4),
    sample("sound", rate=1000, seconds=0.02),
]

REALIZERS = [("find_rates", "[a] | type = sound | rate = 1000\n[b] | type = log_mel | bands = 4")]
