"""Each module measures one area beside a baseline. Run them with `python -m benchmarks`."""
