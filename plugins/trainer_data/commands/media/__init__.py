"""What `init` does for documents and files, with the column types that read them."""
