"""Looks at a table or a folder of images, to find what a model for it must be like."""
