"""`shard = true`: each process holds a part of the weights."""
