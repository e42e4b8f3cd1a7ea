"""Loading MySQL's time zone tables."""
