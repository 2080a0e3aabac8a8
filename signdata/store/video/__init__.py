"""The video of a data set: its stream, its links, and the part that a subset takes."""
