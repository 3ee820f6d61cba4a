"""The process that a runtime runs in. It imports little, and is started by its path.

It reads a file's bytes, and answers each list of inputs with their outputs and seconds.
"""

import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Run = Callable[[list[Any]], list[Any]]


def _litert(content: bytes) -> Run:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()

    def run(arrays: list[Any]) -> list[Any]:
        for details, array in zip(inputs, arrays, strict=True):
            if tuple(details["shape"]) != array.shape:
                interpreter.resize_tensor_input(details["index"], array.shape)
                details["shape"] = array.shape
        interpreter.allocate_tensors()
        interpreter.reset_all_variables()
        for details, array in zip(inputs, arrays, strict=True):
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(details["index"]) for details in outputs]

    return run


def _onert(content: bytes) -> Run:
    from onert import infer

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.circle")
        file.write_bytes(content)
        session = infer.session(str(file))
    return lambda arrays: [output.copy() for output in session.infer(arrays)]


def _serve(runtime: str) -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a runtime prints is no answer.
    run = {"LiteRT": _litert, "onert": _onert}[runtime](pickle.load(sys.stdin.buffer))
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        results = []
        for inputs in pickle.load(sys.stdin.buffer):
            start = time.perf_counter()
            results.append((run(inputs), time.perf_counter() - start))
        pickle.dump(results, answers)
        answers.flush()


if __name__ == "__main__":
    try:
        _serve(sys.argv[1])
    except Exception as error:
        sys.exit(" ".join(str(error).split()))
