"""Runs the realizers over a graph, and checks each node that they leave."""
