"""A folder as a data set: a subfolder for each class, or images with masks."""
