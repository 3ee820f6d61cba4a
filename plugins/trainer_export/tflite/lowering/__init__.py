"""From the ONNX graph of a model to built-in operators."""
