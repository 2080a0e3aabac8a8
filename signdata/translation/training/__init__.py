"""One training loop, and what it needs, for every stage of every system."""
