"""Reading mail: mboxes, MIME, posted patches and the tags in replies."""
