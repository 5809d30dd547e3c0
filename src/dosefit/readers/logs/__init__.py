"""What the readers collect, and how one person's logs become a Record."""
