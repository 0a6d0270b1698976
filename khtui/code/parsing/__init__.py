"""One file's content, read with no tree, index or preprocessor."""
