"""What a change consists of: its files and lines, and which of them were compiled."""
