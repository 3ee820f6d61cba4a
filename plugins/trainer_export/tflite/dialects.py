"""What the two runtimes differ in."""

from dataclasses import dataclass

from trainer.api import require_extra


@dataclass(frozen=True)
class Dialect:
    title: str
    #: Bytes 4 to 8 of a file.
    identifier: bytes
    runtime: str
    #: Operators that the runtime has no kernel for.
    lacks: frozenset[str] = frozenset()
    #: Operators that it has only in floats.
    lacks_in_int8: frozenset[str] = frozenset()
    resizes_batch: bool = True
    #: onert turns floats into int8 wrongly, without a word: what is below zero becomes zero.
    rounds_through_uint8: bool = False

    def require(self) -> None:
        own = ["onert"] if self.runtime == "onert" else []
        require_extra(
            self.title.lower(), "ai_edge_litert", "onnx", "onnxruntime", "onnxscript", *own
        )


TFLITE = Dialect("TFLite", b"TFL3", "LiteRT")
CIRCLE = Dialect(
    "Circle",
    b"CIR0",
    "onert",
    frozenset({"TRANSPOSE_CONV", "RESIZE_NEAREST_NEIGHBOR", "HARD_SWISH", "SCATTER_ND"}),
    frozenset(
        {
            *("FULLY_CONNECTED", "TRANSPOSE", "SLICE", "GATHER", "MAX_POOL_2D", "MEAN"),
            *("RESIZE_BILINEAR", "LOGISTIC", "TANH", "RELU", "RELU6", "LEAKY_RELU"),
        }
    ),
    resizes_batch=False,
    rounds_through_uint8=True,
)
#: By a file's suffix.
DIALECTS = {".tflite": TFLITE, ".circle": CIRCLE}
