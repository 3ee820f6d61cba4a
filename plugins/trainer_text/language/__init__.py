"""Language models: the text that they train on, and sampling from them."""
