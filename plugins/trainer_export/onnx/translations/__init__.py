"""The layers that are written without tracing."""
