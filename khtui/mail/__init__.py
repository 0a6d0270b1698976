"""Reading mail: mboxes, MIME, posted patches, their commit messages and the tags in replies."""
