"""Taking and restoring backups, and the binlog archive for point-in-time restores."""
