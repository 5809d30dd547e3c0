"""The plain table, home-made sheets and diaries. `sheet` is the reader."""
