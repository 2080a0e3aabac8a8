"""A data set in the formats of other tools: a module for each, with one `export_*` function."""
