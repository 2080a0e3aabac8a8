"""The `signdata` command: options in, one library call, Rich out."""
