ROW = "[row] | type = input | input_shape = 4\n"
DENSE = "[dense] | type = fully_connected | unit = 4"

REALIZERS = [
    ("add_first_two", ROW + "[sum] | type = add | input_layers = row, row, row"),
    ("backbone", ROW + "[part] | backbone = plain.ini"),
    ("backbone_names", ROW + "[one] | backbone = plain.ini | [two] | backbone = plain.ini"),
    ("hints", f"{ROW}{DENSE} | packed = false"),
    ("multiout_copies", f"{ROW}[m] | type = multiout | [s] | type = add | input_layers = m, m(1)"),
]
