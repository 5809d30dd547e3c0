"""A module for each kind of result, whose `describe` turns it into a `Section`."""
