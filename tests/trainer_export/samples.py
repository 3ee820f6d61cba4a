ROW = "[row] | type = input | input_shape = 4\n"
DENSE = "[dense] | type = fully_connected | unit = 4"

REALIZERS = [
    ("drop_training_layers", f"{ROW}[drop] | type = dropout | dropout_rate = 0.5 | {DENSE}"),
    ("fold_batch_norm", f"{ROW}{DENSE} | [norm] | type = batch_normalization"),
    ("merge_lora", f"{ROW}{DENSE} | lora_rank = 2"),
    ("model_quantize", f"[model] | quantize = int8\n{ROW}{DENSE} | activation = relu"),
    ("place_roundings", f"{ROW}{DENSE} | quantize = int8"),
    ("quantize", f"{ROW}{DENSE} | quantize = int8"),
]
