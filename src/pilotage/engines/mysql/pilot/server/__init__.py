"""Configuring, starting and talking to the pilot's own mysqld."""
