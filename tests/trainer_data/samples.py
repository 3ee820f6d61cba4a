from pathlib import Path

TABLE = f"[train_set] | type = csv | path = {Path(__file__).with_name('rows.csv')}\n"
COLUMNS = "[a] | type = columns | unit = 2\n[b] | type = columns | unit = 3 | features = price"

REALIZERS = [("columns", TABLE + COLUMNS), ("unwire_columns", TABLE + COLUMNS)]
