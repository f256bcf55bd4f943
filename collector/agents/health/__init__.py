"""The health record, which `health` writes and which exporters and commands read."""
