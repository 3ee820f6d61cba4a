"""An ONNX file that takes a table's columns as they are."""
