"""From JSON text, in a file or a request, to batches."""
