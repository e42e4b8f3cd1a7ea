"""Reading and cutting binlog files, without mysqld."""
