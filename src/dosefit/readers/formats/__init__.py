"""One module for each format, with `recognises(document)` and `read(documents, options)`."""
