"""Vercel's AI SDK: the `ai.*` spans of v5, v6 and v7's legacy integration, and v7's conventional ones."""
