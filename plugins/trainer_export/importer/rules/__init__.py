"""What each operator becomes. TFLite's are said in terms of ONNX's."""
