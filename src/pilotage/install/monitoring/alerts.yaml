# By group. CLUSTER stands for a cluster's labels or its name, POD for a pod's name, and <x> for the label x.
# The operator's figures are aggregated, so that a new leader or a new reason does not start `for` again.
operator:
  PilotageOperatorNotLeading:
    expr: absent(pilotage_operator_leader == 1)
    for: 5m
    severity: critical
    summary: No replica of the operator leads, or none is scraped.
  PilotageOperatorPassesFailing:
    expr: >
      sum by (loop) (rate(pilotage_operator_pass_duration_seconds_count{result="failed"}[10m]))
      / sum by (loop) (rate(pilotage_operator_pass_duration_seconds_count[10m])) > 0.5
    for: 15m
    severity: warning
    summary: Most passes of the operator's <loop> loop fail.
  PilotageOperatorBehind:
    expr: max by (loop) (pilotage_operator_queue_depth) > 20
    for: 15m
    severity: warning
    summary: The queue of the operator's <loop> loop does not empty.
clusters:
  PilotageClusterUnavailable:
    expr: >
      max by (CLUSTER) (pilotage_cluster_condition{condition="Ready"}) == 0
      unless on (CLUSTER) pilotage_cluster_phase{phase=~"Creating|Stopped|Deleting"}
    for: 2m
    severity: critical
    summary: CLUSTER does not serve clients.
  PilotageClusterDegraded:
    expr: max by (CLUSTER) (pilotage_cluster_phase{phase="Degraded"})
    for: 15m
    severity: warning
    summary: CLUSTER has a member that is not well, or a spec that is refused.
  PilotageClusterStuck:
    expr: max by (CLUSTER) (pilotage_cluster_phase{phase=~"Creating|Updating|Deleting"})
    for: 3h
    severity: warning
    summary: CLUSTER has been changing for 3 hours.
  PilotageVolumeCannotGrow:
    expr: >
      max by (CLUSTER) (pilotage_cluster_condition{condition="VolumesCanGrow",
      reason=~"GrowthRefused|GrowthDelayed|VolumeNotMeasured"}) == 0
    for: 10m
    severity: warning
    summary: A volume of CLUSTER cannot grow towards storage.maxSize.
  PilotageVolumeAtMaxSize:
    expr: max by (CLUSTER) (pilotage_cluster_condition{condition="VolumesCanGrow", reason="MaxSizeReached"}) == 0
    for: 5m
    severity: warning
    summary: A volume of CLUSTER has reached storage.maxSize.
members:
  PilotagePilotDown:
    expr: up{job="pilotage-pilots"} == 0
    for: 5m
    severity: warning
    summary: The pilot of POD cannot be scraped.
  PilotageServerFailing:
    expr: pilotage_member_failing == 1
    for: 5m
    severity: warning
    summary: The server of POD does not start.
  PilotageServerRestarting:
    expr: >
      increase(pilotage_server_starts_total[30m]) > 3
      or changes(process_start_time_seconds{job="pilotage-pilots"}[30m]) > 2
    for: 1m
    severity: warning
    summary: The server of POD keeps restarting.
  PilotageVolumeFillingUp:
    expr: >
      pilotage_volume_available_bytes / pilotage_volume_size_bytes < 0.15
      or pilotage_volume_available_inodes / pilotage_volume_inodes < 0.15
      or (pilotage_volume_available_bytes / pilotage_volume_size_bytes < 0.4
          and predict_linear(pilotage_volume_available_bytes[6h], 86400) < 0)
    for: 30m
    severity: warning
    summary: The volume of POD is over 85% full, or will be full within a day.
  PilotageVolumeFull:
    expr: >
      pilotage_volume_available_bytes / pilotage_volume_size_bytes < 0.05
      or pilotage_volume_available_inodes / pilotage_volume_inodes < 0.05
    for: 1m
    severity: critical
    summary: The volume of POD is over 95% full.
  PilotageHeapFull:
    expr: pilotage_jvm_heap_used_bytes / pilotage_jvm_heap_max_bytes > 0.9
    for: 15m
    severity: warning
    summary: The Java heap of POD stays over 90% full.
certificates:
  # Renewal is due with a third of the life left, so short-lived certificates raise neither of the first two.
  # Those that Pilotage issues start an hour early.
  PilotageCertificateExpiring:
    expr: >
      pilotage_server_certificate_expiry_timestamp_seconds - time() < clamp_max((
        pilotage_server_certificate_expiry_timestamp_seconds
        - pilotage_server_certificate_start_timestamp_seconds - 3600) / 6, 14 * 86400)
    for: 10m
    severity: warning
    summary: POD shows a certificate that is near its end.
  PilotageCertificateNotRenewed:
    expr: >
      (max by (CLUSTER) (pilotage_cluster_certificate_expiry_timestamp_seconds)
       == max by (CLUSTER) (pilotage_cluster_certificate_expiry_timestamp_seconds offset 7d))
      - time() < 3 * 86400
    for: 10m
    severity: warning
    summary: A certificate of CLUSTER has under 3 days left, and has not been renewed.
  PilotageCertificateExpired:
    expr: pilotage_server_certificate_expiry_timestamp_seconds < time()
    for: 1m
    severity: critical
    summary: POD shows a certificate that has expired.
  PilotageAuthorityExpiring:
    expr: max by (CLUSTER) (pilotage_cluster_ca_expiry_timestamp_seconds) - time() < 60 * 86400
    for: 10m
    severity: warning
    summary: The CA of CLUSTER has under 60 days left.
backups:
  PilotageBackupFailed:
    expr: max by (CLUSTER) (pilotage_cluster_backup_failures) > 0
    for: 5m
    severity: warning
    summary: A backup of CLUSTER failed, and none has succeeded since.
  PilotageBackupStuck:
    expr: time() - max by (CLUSTER) (pilotage_cluster_unfinished_backup_timestamp_seconds) > 12 * 3600
    for: 5m
    severity: warning
    summary: A backup of CLUSTER has not ended in 12 hours.
  PilotageBackupTooOld:
    expr: >
      time() - max by (CLUSTER) (pilotage_cluster_last_backup_timestamp_seconds) > 8 * 86400
      and on (CLUSTER) pilotage_backup_schedule_valid
    for: 5m
    severity: warning
    summary: CLUSTER has a schedule, and no backup from the last 8 days.
  PilotageRestoreTestFailed:
    expr: max by (CLUSTER, schedule) (pilotage_backup_schedule_restore_test_failed) == 1
    for: 0m
    severity: warning
    summary: The last restore test of the schedule <schedule> of CLUSTER failed.
  PilotageBackupUnproven:
    expr: >
      time() - max by (CLUSTER) (pilotage_cluster_last_proven_backup_timestamp_seconds) > 35 * 86400
      and on (CLUSTER) pilotage_backup_schedule_restore_test_failed
    for: 5m
    severity: warning
    summary: CLUSTER has restore tests, and no proven backup from the last 35 days.
  PilotageBackupScheduleInvalid:
    expr: max by (CLUSTER, schedule) (pilotage_backup_schedule_valid) == 0
    for: 15m
    severity: warning
    summary: The schedule <schedule> of CLUSTER begins no backups.
mysql:
  # From the pilots alone, so it works with the operator down. A replica's lag vouches for a primary that is not scraped.
  PilotageMySQLNoPrimary:
    expr: >
      count by (CLUSTER) (pilotage_mysql_epoch)
      unless on (CLUSTER) (
        (pilotage_member_role{role="primary"} and on (namespace, pod) pilotage_member_ready == 1)
        or pilotage_mysql_replication_lag_seconds
        or pilotage_member_state{state=~"Restoring|Seeding|Forming"})
    for: 1m
    severity: critical
    summary: CLUSTER has no primary that lets clients in.
  PilotageMySQLFrequentFailovers:
    expr: sum by (CLUSTER) (increase(pilotage_mysql_election_duration_seconds_count{kind="failover"}[1h])) > 2.5
    for: 1m
    severity: warning
    summary: CLUSTER has failed over 3 times within an hour.
  PilotageMySQLReplicaLagging:
    expr: pilotage_mysql_replication_lag_seconds > 30
    for: 5m
    severity: warning
    summary: POD is over 30 s behind its primary.
  PilotageMySQLSourceLost:
    expr: max by (CLUSTER) (pilotage_mysql_source_state{state!~"Linked|SourceLagging|Drained"})
    for: 5m
    severity: warning
    summary: CLUSTER does not follow its source.
  PilotageMySQLSourceLagging:
    expr: max by (CLUSTER) (pilotage_mysql_source_lag_seconds) > 60
    for: 5m
    severity: warning
    summary: CLUSTER is over a minute behind its source.
  PilotageMySQLArchiveBehind:
    expr: >
      time() - max by (CLUSTER) (pilotage_mysql_archive_timestamp_seconds) > 300
      or max by (CLUSTER) (pilotage_cluster_condition{condition="Archiving", reason=~"ArchiveFailing|ArchiveBroken"})
    for: 10m
    severity: warning
    summary: The binlog archive of CLUSTER is behind, or has a gap.
  PilotageMySQLConnectionsNearLimit:
    expr: pilotage_mysql_connections / pilotage_mysql_max_connections > 0.9
    for: 5m
    severity: warning
    summary: POD uses over 90% of max_connections.
search:
  PilotageSearchRed:
    expr: max by (CLUSTER) (pilotage_search_health{status="red"}) == 1
    for: 2m
    severity: critical
    summary: CLUSTER has a shard with no copy.
  PilotageSearchYellow:
    expr: max by (CLUSTER) (pilotage_search_health{status="yellow"}) == 1
    for: 1h
    severity: warning
    summary: CLUSTER has lacked replicas for an hour.
  PilotageSearchRejecting:
    expr: rate(pilotage_search_rejected_tasks_total[5m]) > 0
    for: 10m
    severity: warning
    summary: POD refuses requests, as its <thread_pool> queue is full.
cassandra:
  PilotageCassandraNodeDown:
    expr: max by (CLUSTER) (pilotage_cassandra_nodes{state="down"}) > 0
    for: 30m
    severity: warning
    summary: The ring of CLUSTER has a node that is down.
  PilotageCassandraRepairOverdue:
    expr: >
      time() - min by (CLUSTER) (pilotage_cassandra_last_repair_timestamp_seconds)
      > 0.8 * min by (CLUSTER) (pilotage_cassandra_shortest_gc_grace_seconds)
    for: 10m
    severity: warning
    summary: CLUSTER needs a repair before gc_grace_seconds runs out.
  PilotageCassandraRequestsFailing:
    expr: >
      sum by (CLUSTER) (
        rate(pilotage_cassandra_timed_out_requests_total[5m]) + rate(pilotage_cassandra_failed_requests_total[5m])
        + rate(pilotage_cassandra_unavailable_requests_total[5m]))
      > 0.01 * sum by (CLUSTER) (rate(pilotage_cassandra_requests_total[5m]))
    for: 10m
    severity: warning
    summary: Over 1% of the requests to CLUSTER fail.
  PilotageCassandraCompactionsBehind:
    expr: pilotage_cassandra_pending_compactions > 100
    for: 1h
    severity: warning
    summary: POD does not keep up with its compactions.
federation:
  PilotageSiteUnreachable:
    expr: max by (site) (pilotage_site_ready) == 0
    for: 5m
    severity: warning
    summary: The hub does not reach the site <site>.
  PilotageSiteTokenNotRenewed:
    expr: max by (site) (pilotage_site_ready{reason="TokenNotRenewed"}) == 1
    for: 5m
    severity: warning
    summary: The hub cannot renew its token for the site <site>.
  PilotageFederatedResourceUnhealthy:
    expr: max by (namespace, resource) (pilotage_federated_condition{condition="Healthy"}) == 0
    for: 1h
    severity: warning
    summary: The FederatedResource <namespace>/<resource> has not been healthy for an hour.
