"""The runtime: it builds the components, runs batches through them, and stores what must outlast a restart."""
