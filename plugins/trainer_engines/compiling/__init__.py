"""`compile = true`: a batch's forward and backward pass as one program."""
