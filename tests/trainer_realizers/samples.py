from tests.testing.sampling import sample

ROW = "[row] | type = input | input_shape = 4\n"
SEQUENCE = "[steps] | type = input | input_shape = 1:3:4\n"
DENSE = "[dense] | type = fully_connected | unit = 4"
BLOCK = "[part] | type = block | source = part.ini"
RECURRENT = BLOCK + " | recurrent_input = entry | recurrent_output = dense | as_sequence = dense"

LAYERS = [sample("drop_path", "4:3:5", drop_path_rate=0.5)]

REALIZERS = [
    ("wire_members", f"[Model] | loss = mse | {ROW}{DENSE} | ensemble = 2"),
    ("drop_path", f"{ROW}{DENSE} | drop_path = 0.5"),
    ("dropout", f"{ROW}{DENSE} | dropout = 0.5"),
    ("ensemble", f"{ROW}{BLOCK} | ensemble = 2"),
    (
        "find_matrices",
        f"{ROW}[up] | type = conv2dtranspose | filters = 2 | kernel_size = 2 | lora = 1",
    ),
    ("freeze_statistics", f"{ROW}{DENSE} | norm = batch | freeze_statistics = true"),
    ("learning_rate_scale", f"{ROW}{DENSE} | learning_rate_scale = 0.1"),
    ("lora", f"{ROW}{DENSE} | lora = 2"),
    ("loss_weight", f"{ROW}{DENSE} | [error] | type = mse | loss_weight = 2"),
    ("norm", f"{ROW}{DENSE} | norm = batch"),
    ("residual", f"{ROW}{DENSE} | residual = true"),
    ("residual_sum", f"{ROW}{DENSE} | residual = true"),
    ("spectral_norm", f"{ROW}{DENSE} | spectral_norm = true"),
    ("train_from_epoch", f"{ROW}{DENSE} | train_from_epoch = 2"),
    ("alias", ROW + BLOCK),
    ("block", ROW + BLOCK),
    ("block", f"{ROW}{RECURRENT} | loop_for = 3"),
    ("clip_grad_by_norm", f"{ROW}{DENSE} | clip_grad_by_norm = 1"),
    ("distribute", f"{SEQUENCE}{DENSE} | distribute = true | flatten = true"),
    ("flatten", f"{SEQUENCE}{DENSE} | flatten = true"),
    ("freeze", f"{ROW}{DENSE} | freeze = true"),
    ("input_shape", f"{DENSE} | input_shape = 2"),
    ("insert_block", ROW + BLOCK),
    ("loss", f"[Model] | loss = cross | {ROW}{DENSE} | activation = softmax"),
    ("model_clip_grad_by_norm", f"[Model] | clip_grad_by_norm = 1 | {ROW}{DENSE}"),
    ("pretrained", "[net] | type = pretrained | input_shape = 3:8:8 | model = tiny"),
    ("previous_input", ROW + DENSE),
    ("repeat", f"{ROW}{DENSE} | repeat = 3 | activation = relu"),
    (
        "shared_from",
        f"{ROW}{DENSE} | [two] | type = fully_connected | unit = 4 | shared_from = dense",
    ),
    ("stack", f"{ROW}{RECURRENT} | unroll_for = 3"),
    ("trainable", f"{ROW}{DENSE} | trainable = false"),
]
