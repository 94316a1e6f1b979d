"""Searches on three grounds: how marks look, how they read and sound, and what they show. It stands above ranking."""
