{{- /* Written by `./dev generate`. Change the source, not this file. */}}
{{- if $.Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: pilotage
  namespace: {{ toJson ($.Release.Namespace) }}
  labels: {{ toJson (mergeOverwrite (dict "app.kubernetes.io/part-of" "pilotage") ($.Values.monitoring.labels | default dict) (dict "app.kubernetes.io/managed-by" $.Release.Service)) }}
spec:
  groups:
    - name: pilotage-operator
      rules:
        - alert: PilotageOperatorNotLeading
          expr: "absent(pilotage_operator_leader == 1)"
          for: "5m"
          labels:
            severity: critical
          annotations:
            summary: "No replica of the operator leads, or none is scraped."
            runbook_url: {{ printf "%s#pilotageoperatornotleading" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageOperatorPassesFailing
          expr: "sum by (loop) (rate(pilotage_operator_pass_duration_seconds_count{result=\"failed\"}[10m])) / sum by (loop) (rate(pilotage_operator_pass_duration_seconds_count[10m])) > 0.5"
          for: "15m"
          labels:
            severity: warning
          annotations:
            summary: "Most passes of the operator's {{ "{{" }} $labels.loop }} loop fail."
            runbook_url: {{ printf "%s#pilotageoperatorpassesfailing" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageOperatorBehind
          expr: "max by (loop) (pilotage_operator_queue_depth) > 20"
          for: "15m"
          labels:
            severity: warning
          annotations:
            summary: "The queue of the operator's {{ "{{" }} $labels.loop }} loop does not empty."
            runbook_url: {{ printf "%s#pilotageoperatorbehind" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
    - name: pilotage-clusters
      rules:
        - alert: PilotageClusterUnavailable
          expr: "max by (namespace, engine, db_cluster) (pilotage_cluster_condition{condition=\"Ready\"}) == 0 unless on (namespace, engine, db_cluster) pilotage_cluster_phase{phase=~\"Creating|Stopped|Deleting\"}"
          for: "2m"
          labels:
            severity: critical
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} does not serve clients."
            runbook_url: {{ printf "%s#pilotageclusterunavailable" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageClusterDegraded
          expr: "max by (namespace, engine, db_cluster) (pilotage_cluster_phase{phase=\"Degraded\"})"
          for: "15m"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} has a member that is not well, or a spec that is refused."
            runbook_url: {{ printf "%s#pilotageclusterdegraded" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageClusterStuck
          expr: "max by (namespace, engine, db_cluster) (pilotage_cluster_phase{phase=~\"Creating|Updating|Deleting\"})"
          for: "3h"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} has been changing for 3 hours."
            runbook_url: {{ printf "%s#pilotageclusterstuck" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageVolumeCannotGrow
          expr: "max by (namespace, engine, db_cluster) (pilotage_cluster_condition{condition=\"VolumesCanGrow\", reason=~\"GrowthRefused|GrowthDelayed|VolumeNotMeasured\"}) == 0"
          for: "10m"
          labels:
            severity: warning
          annotations:
            summary: "A volume of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} cannot grow towards storage.maxSize."
            runbook_url: {{ printf "%s#pilotagevolumecannotgrow" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageVolumeAtMaxSize
          expr: "max by (namespace, engine, db_cluster) (pilotage_cluster_condition{condition=\"VolumesCanGrow\", reason=\"MaxSizeReached\"}) == 0"
          for: "5m"
          labels:
            severity: warning
          annotations:
            summary: "A volume of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} has reached storage.maxSize."
            runbook_url: {{ printf "%s#pilotagevolumeatmaxsize" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
    - name: pilotage-members
      rules:
        - alert: PilotagePilotDown
          expr: "up{job=\"pilotage-pilots\"} == 0"
          for: "5m"
          labels:
            severity: warning
          annotations:
            summary: "The pilot of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pod }} cannot be scraped."
            runbook_url: {{ printf "%s#pilotagepilotdown" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageServerFailing
          expr: "pilotage_member_failing == 1"
          for: "5m"
          labels:
            severity: warning
          annotations:
            summary: "The server of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pod }} does not start."
            runbook_url: {{ printf "%s#pilotageserverfailing" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageServerRestarting
          expr: "increase(pilotage_server_starts_total[30m]) > 3 or changes(process_start_time_seconds{job=\"pilotage-pilots\"}[30m]) > 2"
          for: "1m"
          labels:
            severity: warning
          annotations:
            summary: "The server of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pod }} keeps restarting."
            runbook_url: {{ printf "%s#pilotageserverrestarting" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageVolumeFillingUp
          expr: "pilotage_volume_available_bytes / pilotage_volume_size_bytes < 0.15 or pilotage_volume_available_inodes / pilotage_volume_inodes < 0.15 or (pilotage_volume_available_bytes / pilotage_volume_size_bytes < 0.4 and predict_linear(pilotage_volume_available_bytes[6h], 86400) < 0)"
          for: "30m"
          labels:
            severity: warning
          annotations:
            summary: "The volume of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pod }} is over 85% full, or will be full within a day."
            runbook_url: {{ printf "%s#pilotagevolumefillingup" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageVolumeFull
          expr: "pilotage_volume_available_bytes / pilotage_volume_size_bytes < 0.05 or pilotage_volume_available_inodes / pilotage_volume_inodes < 0.05"
          for: "1m"
          labels:
            severity: critical
          annotations:
            summary: "The volume of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pod }} is over 95% full."
            runbook_url: {{ printf "%s#pilotagevolumefull" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageHeapFull
          expr: "pilotage_jvm_heap_used_bytes / pilotage_jvm_heap_max_bytes > 0.9"
          for: "15m"
          labels:
            severity: warning
          annotations:
            summary: "The Java heap of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pod }} stays over 90% full."
            runbook_url: {{ printf "%s#pilotageheapfull" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
    - name: pilotage-certificates
      rules:
        - alert: PilotageCertificateExpiring
          expr: "pilotage_server_certificate_expiry_timestamp_seconds - time() < clamp_max(( pilotage_server_certificate_expiry_timestamp_seconds - pilotage_server_certificate_start_timestamp_seconds - 3600) / 6, 14 * 86400)"
          for: "10m"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pod }} shows a certificate that is near its end."
            runbook_url: {{ printf "%s#pilotagecertificateexpiring" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageCertificateNotRenewed
          expr: "(max by (namespace, engine, db_cluster) (pilotage_cluster_certificate_expiry_timestamp_seconds) == max by (namespace, engine, db_cluster) (pilotage_cluster_certificate_expiry_timestamp_seconds offset 7d)) - time() < 3 * 86400"
          for: "10m"
          labels:
            severity: warning
          annotations:
            summary: "A certificate of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} has under 3 days left, and has not been renewed."
            runbook_url: {{ printf "%s#pilotagecertificatenotrenewed" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageCertificateExpired
          expr: "pilotage_server_certificate_expiry_timestamp_seconds < time()"
          for: "1m"
          labels:
            severity: critical
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pod }} shows a certificate that has expired."
            runbook_url: {{ printf "%s#pilotagecertificateexpired" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageAuthorityExpiring
          expr: "max by (namespace, engine, db_cluster) (pilotage_cluster_ca_expiry_timestamp_seconds) - time() < 60 * 86400"
          for: "10m"
          labels:
            severity: warning
          annotations:
            summary: "The CA of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} has under 60 days left."
            runbook_url: {{ printf "%s#pilotageauthorityexpiring" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
    - name: pilotage-backups
      rules:
        - alert: PilotageBackupFailed
          expr: "max by (namespace, engine, db_cluster) (pilotage_cluster_backup_failures) > 0"
          for: "5m"
          labels:
            severity: warning
          annotations:
            summary: "A backup of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} failed, and none has succeeded since."
            runbook_url: {{ printf "%s#pilotagebackupfailed" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageBackupStuck
          expr: "time() - max by (namespace, engine, db_cluster) (pilotage_cluster_unfinished_backup_timestamp_seconds) > 12 * 3600"
          for: "5m"
          labels:
            severity: warning
          annotations:
            summary: "A backup of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} has not ended in 12 hours."
            runbook_url: {{ printf "%s#pilotagebackupstuck" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageBackupTooOld
          expr: "time() - max by (namespace, engine, db_cluster) (pilotage_cluster_last_backup_timestamp_seconds) > 8 * 86400 and on (namespace, engine, db_cluster) pilotage_backup_schedule_valid"
          for: "5m"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} has a schedule, and no backup from the last 8 days."
            runbook_url: {{ printf "%s#pilotagebackuptooold" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageRestoreTestFailed
          expr: "max by (namespace, engine, db_cluster, schedule) (pilotage_backup_schedule_restore_test_failed) == 1"
          for: "0m"
          labels:
            severity: warning
          annotations:
            summary: "The last restore test of the schedule {{ "{{" }} $labels.schedule }} of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} failed."
            runbook_url: {{ printf "%s#pilotagerestoretestfailed" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageBackupUnproven
          expr: "time() - max by (namespace, engine, db_cluster) (pilotage_cluster_last_proven_backup_timestamp_seconds) > 35 * 86400 and on (namespace, engine, db_cluster) pilotage_backup_schedule_restore_test_failed"
          for: "5m"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} has restore tests, and no proven backup from the last 35 days."
            runbook_url: {{ printf "%s#pilotagebackupunproven" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageBackupScheduleInvalid
          expr: "max by (namespace, engine, db_cluster, schedule) (pilotage_backup_schedule_valid) == 0"
          for: "15m"
          labels:
            severity: warning
          annotations:
            summary: "The schedule {{ "{{" }} $labels.schedule }} of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} begins no backups."
            runbook_url: {{ printf "%s#pilotagebackupscheduleinvalid" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
    - name: pilotage-mysql
      rules:
        - alert: PilotageMySQLNoPrimary
          expr: "count by (namespace, engine, db_cluster) (pilotage_mysql_epoch) unless on (namespace, engine, db_cluster) ( (pilotage_member_role{role=\"primary\"} and on (namespace, pod) pilotage_member_ready == 1) or pilotage_mysql_replication_lag_seconds or pilotage_member_state{state=~\"Restoring|Seeding|Forming\"})"
          for: "1m"
          labels:
            severity: critical
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} has no primary that lets clients in."
            runbook_url: {{ printf "%s#pilotagemysqlnoprimary" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageMySQLFrequentFailovers
          expr: "sum by (namespace, engine, db_cluster) (increase(pilotage_mysql_election_duration_seconds_count{kind=\"failover\"}[1h])) > 2.5"
          for: "1m"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} has failed over 3 times within an hour."
            runbook_url: {{ printf "%s#pilotagemysqlfrequentfailovers" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageMySQLReplicaLagging
          expr: "pilotage_mysql_replication_lag_seconds > 30"
          for: "5m"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pod }} is over 30 s behind its primary."
            runbook_url: {{ printf "%s#pilotagemysqlreplicalagging" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageMySQLSourceLost
          expr: "max by (namespace, engine, db_cluster) (pilotage_mysql_source_state{state!~\"Linked|SourceLagging|Drained\"})"
          for: "5m"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} does not follow its source."
            runbook_url: {{ printf "%s#pilotagemysqlsourcelost" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageMySQLSourceLagging
          expr: "max by (namespace, engine, db_cluster) (pilotage_mysql_source_lag_seconds) > 60"
          for: "5m"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} is over a minute behind its source."
            runbook_url: {{ printf "%s#pilotagemysqlsourcelagging" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageMySQLArchiveBehind
          expr: "time() - max by (namespace, engine, db_cluster) (pilotage_mysql_archive_timestamp_seconds) > 300 or max by (namespace, engine, db_cluster) (pilotage_cluster_condition{condition=\"Archiving\", reason=~\"ArchiveFailing|ArchiveBroken\"})"
          for: "10m"
          labels:
            severity: warning
          annotations:
            summary: "The binlog archive of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} is behind, or has a gap."
            runbook_url: {{ printf "%s#pilotagemysqlarchivebehind" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageMySQLConnectionsNearLimit
          expr: "pilotage_mysql_connections / pilotage_mysql_max_connections > 0.9"
          for: "5m"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pod }} uses over 90% of max_connections."
            runbook_url: {{ printf "%s#pilotagemysqlconnectionsnearlimit" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
    - name: pilotage-search
      rules:
        - alert: PilotageSearchRed
          expr: "max by (namespace, engine, db_cluster) (pilotage_search_health{status=\"red\"}) == 1"
          for: "2m"
          labels:
            severity: critical
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} has a shard with no copy."
            runbook_url: {{ printf "%s#pilotagesearchred" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageSearchYellow
          expr: "max by (namespace, engine, db_cluster) (pilotage_search_health{status=\"yellow\"}) == 1"
          for: "1h"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} has lacked replicas for an hour."
            runbook_url: {{ printf "%s#pilotagesearchyellow" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageSearchRejecting
          expr: "rate(pilotage_search_rejected_tasks_total[5m]) > 0"
          for: "10m"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pod }} refuses requests, as its {{ "{{" }} $labels.thread_pool }} queue is full."
            runbook_url: {{ printf "%s#pilotagesearchrejecting" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
    - name: pilotage-cassandra
      rules:
        - alert: PilotageCassandraNodeDown
          expr: "max by (namespace, engine, db_cluster) (pilotage_cassandra_nodes{state=\"down\"}) > 0"
          for: "30m"
          labels:
            severity: warning
          annotations:
            summary: "The ring of {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} has a node that is down."
            runbook_url: {{ printf "%s#pilotagecassandranodedown" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageCassandraRepairOverdue
          expr: "time() - min by (namespace, engine, db_cluster) (pilotage_cassandra_last_repair_timestamp_seconds) > 0.8 * min by (namespace, engine, db_cluster) (pilotage_cassandra_shortest_gc_grace_seconds)"
          for: "10m"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} needs a repair before gc_grace_seconds runs out."
            runbook_url: {{ printf "%s#pilotagecassandrarepairoverdue" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageCassandraRequestsFailing
          expr: "sum by (namespace, engine, db_cluster) ( rate(pilotage_cassandra_timed_out_requests_total[5m]) + rate(pilotage_cassandra_failed_requests_total[5m]) + rate(pilotage_cassandra_unavailable_requests_total[5m])) > 0.01 * sum by (namespace, engine, db_cluster) (rate(pilotage_cassandra_requests_total[5m]))"
          for: "10m"
          labels:
            severity: warning
          annotations:
            summary: "Over 1% of the requests to {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.db_cluster }} fail."
            runbook_url: {{ printf "%s#pilotagecassandrarequestsfailing" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageCassandraCompactionsBehind
          expr: "pilotage_cassandra_pending_compactions > 100"
          for: "1h"
          labels:
            severity: warning
          annotations:
            summary: "{{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.pod }} does not keep up with its compactions."
            runbook_url: {{ printf "%s#pilotagecassandracompactionsbehind" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
    - name: pilotage-federation
      rules:
        - alert: PilotageSiteUnreachable
          expr: "max by (site) (pilotage_site_ready) == 0"
          for: "5m"
          labels:
            severity: warning
          annotations:
            summary: "The hub does not reach the site {{ "{{" }} $labels.site }}."
            runbook_url: {{ printf "%s#pilotagesiteunreachable" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageSiteTokenNotRenewed
          expr: "max by (site) (pilotage_site_ready{reason=\"TokenNotRenewed\"}) == 1"
          for: "5m"
          labels:
            severity: warning
          annotations:
            summary: "The hub cannot renew its token for the site {{ "{{" }} $labels.site }}."
            runbook_url: {{ printf "%s#pilotagesitetokennotrenewed" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
        - alert: PilotageFederatedResourceUnhealthy
          expr: "max by (namespace, resource) (pilotage_federated_condition{condition=\"Healthy\"}) == 0"
          for: "1h"
          labels:
            severity: warning
          annotations:
            summary: "The FederatedResource {{ "{{" }} $labels.namespace }}/{{ "{{" }} $labels.resource }} has not been healthy for an hour."
            runbook_url: {{ printf "%s#pilotagefederatedresourceunhealthy" ($.Values.monitoring.runbooks | default "docs/runbooks.md") | toJson }}
{{- end }}
