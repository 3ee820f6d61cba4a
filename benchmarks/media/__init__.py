"""Text, sound and images: the data, and the figures of `init` and of the shipped configs."""
