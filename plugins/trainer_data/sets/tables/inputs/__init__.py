"""The ways in which a table's features become a model's inputs."""
