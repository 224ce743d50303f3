"""The files that the `mhmm` command reads and writes.

`dataset` opens any list of files. Under it, `arrays` reads NumPy and MATLAB files, and `tables`
reads `parquet` and `text`, which rests on `cells`, `layout` and `casts`. `output` writes tables to
a `destination`. Each module imports the libraries that it needs, so this one imports none.
"""
