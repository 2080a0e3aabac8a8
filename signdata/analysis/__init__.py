"""What a data set holds, how its splits overlap, and how a system does on it."""
