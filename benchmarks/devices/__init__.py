"""Files for devices: converters, quantization and serving."""
