# What only the stock file of 4.1 sets.
column_index_size: 64KiB
compaction_large_partition_warning_threshold: 100MiB
compaction_tombstone_warning_threshold: 100000
scripted_user_defined_functions_enabled: false
