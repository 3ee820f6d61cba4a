from pathlib import Path

from tests.testing.sampling import sample

TABLE = f"[train_set] | type = csv | path = {Path(__file__).with_name('rows.csv')}\n"
COLUMNS = "[a] | type = columns | unit = 2\n[b] | type = columns | unit = 3 | features = price"
FORECASTER = f"""
[train_set] | type = csv | path = {Path(__file__).with_name("faults") / "newest_first.csv"}
label = level | time = date | window = 14 | forecast = 2
[past] | type = history
[dates] | type = calendar | parts = weekday | rows = both | unit = 1
[smooth] | type = smoothing | input_layers = past, dates
[ahead] | type = forecast | quantiles = 0.1, 0.9
"""

REALIZERS = [
    *((name, TABLE + COLUMNS) for name in ("columns", "unwire_columns")),
    *(
        (name, FORECASTER)
        for name in ("history", "calendar", "smoothing", "forecast", "find_history")
    ),
]

LAYERS = [sample("image", input_shape="3:4:5")]
