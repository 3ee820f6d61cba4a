"""`check_layer`, and its parts."""
