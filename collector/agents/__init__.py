"""The agent domain: the conventions, the facts that adapters report, and the health record."""
