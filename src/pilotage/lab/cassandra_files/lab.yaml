# Small, for several nodes on one machine.
memtable_heap_space: 64MiB
memtable_offheap_space: 32MiB
key_cache_size: 0MiB
counter_cache_size: 0MiB
networking_cache_size: 16MiB
commitlog_total_space: 128MiB
concurrent_reads: 4
concurrent_writes: 4
concurrent_counter_writes: 4
concurrent_compactors: 1
