"""Tables in parts, which are never held whole."""
