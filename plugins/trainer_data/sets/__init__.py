"""The data sets: each fits what is in a file to the inputs and labels of a model."""
