"""`trainer import`: an ONNX or TFLite file as a config of ordinary layers, with weights."""
