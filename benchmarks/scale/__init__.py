"""Past one process, and past memory."""
