import torch

from tests.testing.sampling import IDS, IMAGE, POSITIVE, ROW, SEQUENCE, sample
from trainer.api import Layer
from trainer.testing import isolated_registry

FUNCTIONS = isolated_registry().get(Layer, "activation").declared_keys()["activation"].choices
CONVOLUTIONS = ("conv2d", "conv2dtranspose")
MASKS = torch.ones(4, 3).tril(-1).reshape(4, 1, 3, 1).long()

LAYERS = [
    *(sample("activation", ROW, activation=function) for function in FUNCTIONS),
    *(sample(name, IMAGE, "4:1:1") for name in ("add", "subtract", "multiply")),
    *(sample(name, ROW) for name in ("sin", "cos", "negative", "preprocess_l2norm")),
    *(sample(name, POSITIVE) for name in ("sqrt", "tan")),
    *(sample(name, IMAGE, axis=2) for name in ("reduce_mean", "reduce_sum")),
    *(sample(name, SEQUENCE, unit=3) for name in ("rnn", "gru", "lstm")),
    *(sample(name, SEQUENCE, unit=3, dropout_rate=0.3) for name in ("rnn", "gru", "lstm")),
    *(sample(name, "1:1:2", ROW, unit=4) for name in ("rnncell", "grucell")),
    *(sample(name, IMAGE, filters=8, kernel_size=2, groups=4) for name in CONVOLUTIONS),
    sample("conv1d", "4:1:7", filters=2, kernel_size=3, groups=2),
    *(sample(name, ROW) for name in ("abs", "erf", "exp")),
    *(sample(name, IMAGE, "4:1:1") for name in ("maximum", "minimum")),
    sample("compare", IMAGE, "4:1:1", relation="less", gradients=False),
    sample("floor", ROW),
    sample("pad", IMAGE, axis=2, before=1, after=2, value=3),
    sample("reduce_max", IMAGE, axis=2),
    sample("scatter_sum", ROW, IDS, axis=3, length=3),
    sample("where", ROW, IDS, "1:1:1"),
    sample("log", POSITIVE),
    sample("gaussian_sample", ROW, ROW),
    sample("group_normalization", IMAGE, groups=2),
    sample("group_normalization", SEQUENCE, groups=2),
    sample("multi_head_attention", *[SEQUENCE] * 3, num_heads=2, rotary=True, causal=True),
    sample("rms_normalization", IMAGE, axis=[1, 3]),
    sample("stop_gradient", ROW, gradients=False),
    *(
        sample(name, *inputs, MASKS, reads_mask=True, **keys)
        for name, inputs, keys in [
            ("attention", [SEQUENCE] * 3, {}),
            ("batch_normalization", [SEQUENCE], {}),
            ("group_normalization", [SEQUENCE], {"groups": 1}),
            ("lstm", [SEQUENCE], {"unit": 2, "bidirectional": True}),
            ("multi_head_attention", [*[SEQUENCE] * 3, "1:3:3"], {}),
            ("pooling2d", [SEQUENCE], {"pooling": "max", "pool_size": [3, 1]}),
            ("reduce_mean", [SEQUENCE], {"axis": 2}),
        ]
    ),
    sample("addition", ROW, ROW, ROW),
    sample("attention", SEQUENCE, "1:5:4", scaled_dot_product=True),
    sample("attention", SEQUENCE, "1:3:2", SEQUENCE, causal_mask=True),
    sample("batch_normalization", IMAGE),
    sample("batch_normalization", ROW),
    sample("cast", ROW),
    sample("multiout", ROW),
    sample("centroid_knn", ROW, num_class=3, gradients=False),
    sample("channel_shuffle", IMAGE, split_number=2),
    sample("concat", IMAGE, "2:3:5", axis=1),
    sample("constant", value=[1, 2, 3]),
    sample("conv1d", "2:1:7", filters=3, kernel_size=3, padding="causal"),
    sample("conv2d", IMAGE, filters=2, kernel_size=2, padding="same"),
    sample("conv2dtranspose", IMAGE, filters=2, kernel_size=3, stride=2),
    sample("divide", ROW, POSITIVE),
    sample("dropout", IMAGE, dropout_rate=0.5),
    sample("embedding", IDS, in_dim=3, out_dim=2),
    sample("flatten", IMAGE),
    sample("flatten", IMAGE, start_dimension=2),
    sample("fully_connected", SEQUENCE, unit=3),
    sample("fully_connected", ROW, unit=3, lora_rank=2, lora_alpha=4),
    sample("gather", ROW, IDS, axis=3),
    sample("gru", SEQUENCE, unit=3, reset_after=False, integrate_bias=True),
    sample("identity", ROW, IMAGE),
    sample("input", IMAGE, normalization=True, standardization=True),
    sample("layer_normalization", IMAGE, axis=[1, 3]),
    sample("lstm", SEQUENCE, unit=3, bidirectional=True, return_sequences=True),
    sample("lstmcell", "1:1:2", ROW, ROW, unit=4),
    sample("matmul", IMAGE, "4:5:2"),
    sample("mol_attention", ROW, SEQUENCE, "1:1:2", unit=3, mol_k=2),
    sample("multi_head_attention", *[SEQUENCE] * 3, num_heads=2),
    sample("multi_head_attention", *[SEQUENCE] * 3, "1:3:3", return_attention_weight="after"),
    sample("permute", IMAGE, direction=[3, 1, 2]),
    sample("pooling2d", IMAGE, pooling="average", pool_size=2, padding="same"),
    sample("pooling2d", IMAGE, pooling="global_max"),
    sample("pooling2d", IMAGE, pooling="max", pool_size=2),
    sample("positional_encoding", SEQUENCE),
    sample("pow", ROW, exponent=3),
    sample("preprocess_flip", IMAGE),
    sample("preprocess_translate", IMAGE, random_translate=0.3),
    sample("reshape", IMAGE, target_shape="2:30"),
    sample("slice", IMAGE, axis=3, start_index=2, end_index=4),
    sample("split", IMAGE, axis=1, split_number=2),
    sample("step", "1:1:1"),
    sample("upsample2d", IMAGE, upsample="bilinear", kernel_size=2),
    sample("weight", dim="2:3"),
    sample("zoneout_lstmcell", "1:1:2", ROW, ROW, unit=4, hidden_state_zoneout_rate=0.4),
]

INPUT = "[row] | type = input | input_shape = 4\n"
DENSE = "[dense] | type = fully_connected | unit = 4"
CONV = "[conv] | type = conv2d | input_shape = 2:5:5 | filters = 3 | kernel_size = 2"
WORDS = "[words] | type = input | input_shape = 4"
EMBEDDING = "[vectors] | type = embedding | in_dim = 9 | out_dim = 2"
POOL = "[pool] | type = pooling2d | pooling = max | pool_size = 2"

REALIZERS = [
    ("prepare_inputs", f"{WORDS} | pad_value = 0\n{EMBEDDING}\n[last] | type = gru | unit = 2"),
    ("activation", f"{INPUT}{DENSE} | activation = tanh"),
    ("classes_last", f"{CONV} | activation = softmax | softmax_axis = 1"),
    ("channels_last", f"{CONV} | activation = relu | {POOL}"),
    ("pool_before_relu", f"{CONV} | activation = relu | {POOL}"),
    ("sync_batch_norm", f"[model] | sync_batch_norm = true\n{CONV} | norm = batch"),
    ("fast_products", "[a] | type = fully_connected | input_shape = 64 | unit = 64"),
    ("relu_in_place", f"{CONV} | activation = relu | {POOL}"),
]
