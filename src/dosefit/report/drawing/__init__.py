"""How figures are made, and the pictures of a record that every kind of result shares."""
