"""The plug-in contract: the base classes of components, and what they are handed."""
