# The keys that the stock file of every series sets, with their defaults. A user's `config` can meet any of them.

# The ring.
allocate_tokens_for_local_replication_factor: 3
cluster_name: Test Cluster
dynamic_snitch_badness_threshold: 1.0
dynamic_snitch_reset_interval: 600000ms
dynamic_snitch_update_interval: 100ms
endpoint_snitch: SimpleSnitch
num_tokens: 16
partitioner: org.apache.cassandra.dht.Murmur3Partitioner
seed_provider:
- class_name: org.apache.cassandra.locator.SimpleSeedProvider
  parameters:
  - {seeds: '127.0.0.1:7000'}

# Addresses and connections.
client_encryption_options: {enabled: false}
inter_dc_tcp_nodelay: false
internode_compression: dc
listen_address: localhost
native_transport_allow_older_protocols: true
native_transport_port: 9042
rpc_address: localhost
rpc_keepalive: true
server_encryption_options: {internode_encryption: none}
ssl_storage_port: 7001
start_native_transport: true
storage_port: 7000
transparent_data_encryption_options: {enabled: false}

# Logins.
audit_logging_options:
  enabled: false
  logger:
  - {class_name: BinAuditLogger}
authenticator: AllowAllAuthenticator
authorizer: AllowAllAuthorizer
credentials_validity: 2000ms
network_authorizer: AllowAllNetworkAuthorizer
permissions_validity: 2000ms
role_manager: CassandraRoleManager
roles_validity: 2000ms

# Timeouts.
cas_contention_timeout: 1000ms
counter_write_request_timeout: 5000ms
range_request_timeout: 10000ms
read_request_timeout: 5000ms
request_timeout: 10000ms
slow_query_log_timeout: 500ms
truncate_request_timeout: 60000ms
write_request_timeout: 2000ms

# Hints and batches.
auto_hints_cleanup_enabled: false
batch_size_fail_threshold: 50KiB
batch_size_warn_threshold: 5KiB
batchlog_replay_throttle: 1024KiB
hinted_handoff_enabled: true
hinted_handoff_throttle: 1024KiB
hints_flush_period: 10000ms
max_hint_window: 3h
max_hints_delivery_threads: 2
max_hints_file_size: 128MiB
unlogged_batch_across_partitions_warn_threshold: 10

# Caches and threads.
column_index_cache_size: 2KiB
concurrent_counter_writes: 32
concurrent_materialized_view_builders: 1
concurrent_materialized_view_writes: 32
concurrent_reads: 32
concurrent_writes: 32
counter_cache_save_period: 7200s
counter_cache_size: null
index_summary_capacity: null
index_summary_resize_interval: 60m
key_cache_save_period: 4h
key_cache_size: null
prepared_statements_cache_size: null
row_cache_save_period: 0s
row_cache_size: 0MiB

# The disk.
auto_snapshot: true
cdc_enabled: false
commit_failure_policy: stop
commitlog_segment_size: 32MiB
commitlog_sync: periodic
commitlog_sync_period: 10000ms
compaction_throughput: 64MiB/s
disk_failure_policy: stop
incremental_backups: false
memtable_allocation_type: heap_buffers
snapshot_before_compaction: false
snapshot_links_per_second: 0
sstable_preemptive_open_interval: 50MiB
trickle_fsync: false
trickle_fsync_interval: 10240KiB
uuid_sstable_identifiers_enabled: false

# Limits and features.
diagnostic_events_enabled: false
drop_compact_storage_enabled: false
materialized_views_enabled: false
repaired_data_tracking_for_partition_reads_enabled: false
repaired_data_tracking_for_range_reads_enabled: false
replica_filtering_protection: {cached_rows_fail_threshold: 32000, cached_rows_warn_threshold: 2000}
report_unconfirmed_repaired_data_mismatches: false
sasi_indexes_enabled: false
tombstone_failure_threshold: 100000
tombstone_warn_threshold: 1000
trace_type_query_ttl: 1d
trace_type_repair_ttl: 7d
transient_replication_enabled: false
user_defined_functions_enabled: false
