"""`type = pretrained`: a Hugging Face model of images or of text as one layer."""
