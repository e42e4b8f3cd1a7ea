# The stock file's settings that differ from the server's own defaults.
cluster_name: Test Cluster
num_tokens: 16
allocate_tokens_for_local_replication_factor: 3
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
commitlog_sync: periodic
commitlog_sync_period: 10000ms
disk_failure_policy: stop
commit_failure_policy: stop
endpoint_snitch: SimpleSnitch
listen_address: localhost
rpc_address: localhost
seed_provider:
  - class_name: org.apache.cassandra.locator.SimpleSeedProvider
    parameters:
      - seeds: "127.0.0.1:7000"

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
