"""`trainer verify`: an ONNX file beside its model."""
