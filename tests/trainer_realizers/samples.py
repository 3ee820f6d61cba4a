ROW = "[row] | type = input | input_shape = 4\n"
SEQUENCE = "[steps] | type = input | input_shape = 1:3:4\n"
DENSE = "[dense] | type = fully_connected | unit = 4"
BLOCK = "[part] | type = block | source = part.ini"
RECURRENT = BLOCK + " | recurrent_input = entry | recurrent_output = dense | as_sequence = dense"

REALIZERS = [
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
