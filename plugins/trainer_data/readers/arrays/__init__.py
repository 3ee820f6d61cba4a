"""Files that hold arrays or images."""
