"""Rating studies in which signers judge translations without reading, as in NIASL2021's paper.

`signdata.study.planning` makes the raters' folders, and `signdata.study.analysis` gives the
results. They are apart so that an analysis need not load the video libraries.
"""
