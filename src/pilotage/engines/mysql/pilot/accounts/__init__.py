"""The databases, users and privileges that the primary keeps as the spec says."""
