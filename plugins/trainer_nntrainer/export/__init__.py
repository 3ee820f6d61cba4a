"""A whole model as an INI file that NNTrainer runs."""
