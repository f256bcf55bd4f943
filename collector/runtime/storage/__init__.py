"""What a running collector keeps on disk."""
