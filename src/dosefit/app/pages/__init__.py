"""The app's pages, a module for each task. They show the library's results, and save forms."""
