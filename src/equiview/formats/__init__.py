"""One module per file format, between files and plain arrays."""
