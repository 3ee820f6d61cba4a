"""Tables as samples: their keys, their rows, and their columns as inputs and labels."""
