"""One pipeline from clips to a stream, and its extractors."""
