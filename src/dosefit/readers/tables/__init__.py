"""From a document to a table, and from its cells to numbers, words and times."""
