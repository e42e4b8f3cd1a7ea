"""Keeping MySQL's scheduled events enabled on the primary, through failovers."""
