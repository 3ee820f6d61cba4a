"""When an exported tensor counts as the same as the model's."""

#: The largest error. Where values exceed 1, it is a share of the largest of them.
TOLERANCE = 1e-4
#: In a quantized file, the lowest signal-to-noise ratio, in decibels.
MIN_SNR = 15.0
