"""From data sets and text files to batches of tensors."""
