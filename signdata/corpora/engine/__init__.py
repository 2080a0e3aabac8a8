"""Conversion, the same for every corpus.

`walk` goes through the sources once and cuts them into tasks (`reading`, `video_reading`). What
those find is listed in a `catalog` on disk. `table_join` or `label_join` then makes the sample
shards of it, and `footage` the clips. `conversion` puts the steps in order.
"""
