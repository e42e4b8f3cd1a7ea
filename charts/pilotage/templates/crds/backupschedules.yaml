{{- /* Written by `./dev generate`. Change the source, not this file. */}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backupschedules.pilotage.dev
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: pilotage.dev
  names:
    kind: BackupSchedule
    plural: backupschedules
    singular: backupschedule
    shortNames:
      - bsch
    categories:
      - pilotage
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Cluster
          type: string
          jsonPath: ".spec.cluster.name"
          priority: 0
        - name: Schedule
          type: string
          jsonPath: ".spec.schedule"
          priority: 0
        - name: "Last success"
          type: string
          jsonPath: ".status.lastSuccess"
          priority: 0
        - name: "Last proven"
          type: string
          jsonPath: ".status.lastProven"
          priority: 1
        - name: Next
          type: string
          jsonPath: ".status.nextScheduleTime"
          priority: 0
        - name: Message
          type: string
          jsonPath: ".status.message"
          priority: 0
        - name: Age
          type: date
          jsonPath: ".metadata.creationTimestamp"
          priority: 0
      schema:
        openAPIV3Schema:
          type: object
          description: "Backups of a cluster at set times, of which the latest are kept."
          required:
            - spec
          properties:
            apiVersion:
              type: string
              description: "The group and version of this schema."
            kind:
              type: string
              description: "The kind of resource."
            metadata:
              type: object
            spec:
              type: object
              properties:
                cluster:
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                        - CassandraCluster
                        - ElasticsearchCluster
                        - MySQLCluster
                        - OpenSearchCluster
                      description: "The cluster's kind."
                    name:
                      type: string
                      minLength: 1
                      maxLength: 63
                      description: "The cluster's name, in this namespace."
                  required:
                    - kind
                    - name
                  description: "The cluster to back up."
                store:
                  type: string
                  maxLength: 253
                  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                  description: "A BackupStore in this namespace."
                schedule:
                  type: string
                  minLength: 1
                  maxLength: 128
                  description: "A cron line of five fields."
                timeZone:
                  type: string
                  maxLength: 64
                  description: "The zone of the schedule, such as Europe/Oslo."
                  default: UTC
                retention:
                  type: object
                  properties:
                    count:
                      type: integer
                      minimum: 1
                      maximum: 1000
                      description: "The most good backups to keep. Default: 7, or with maxAge, any number."
                    maxAge:
                      type: string
                      maxLength: 6
                      pattern: "^[1-9][0-9]{0,4}(s|m|h|d)$"
                      description: "Backups that are older expire, such as 30d or 36h. The last good one stays, and so does the one that a binlog archive needs to reach that far back."
                  description: "Which of this schedule's backups are kept."
                restoreTest:
                  type: object
                  properties:
                    query:
                      type: string
                      maxLength: 4096
                      description: "SQL or CQL that must return a row whose first value is not 0, false or null. For a search engine, `INDEX/_search?q=...`, which must have a hit."
                    schedule:
                      type: string
                      maxLength: 128
                      description: "A cron line: when to test the latest backup. Default: after each backup."
                    timeout:
                      type: string
                      maxLength: 8
                      pattern: "^[0-9]{1,6}(s|m|h)$"
                      description: "A test that takes longer fails."
                      default: "6h"
                    resources:
                      type: object
                      properties:
                        limits:
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: "The most that the server may use."
                        requests:
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: "What is reserved for the server."
                      description: "CPU and memory of the test's one member. Default: as the cluster's members."
                    storageClassName:
                      type: string
                      maxLength: 253
                      description: "The StorageClass of its volume. Default: the cluster's."
                  description: "Prove backups, by restoring them into a throwaway cluster of one member."
                suspend:
                  type: boolean
                  description: "No backup or restore test is begun, and no backup expires."
                  default: false
              required:
                - cluster
                - store
                - schedule
              description: "What to back up, and when."
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                  description: "The generation of the spec that this status describes."
                lastScheduleTime:
                  type: string
                  description: "The last time that was acted on."
                nextScheduleTime:
                  type: string
                  description: "The next one."
                lastSuccess:
                  type: string
                  description: "When its last good backup began."
                lastProven:
                  type: string
                  description: "When its last backup that passed a restore test began."
                lastRestoreTest:
                  type: object
                  properties:
                    backup:
                      type: string
                      description: "The DatabaseBackup."
                    phase:
                      type: string
                      enum:
                        - Failed
                        - Passed
                        - Running
                      description: "Running, Passed or Failed."
                    message:
                      type: string
                      description: "How far it is, or how it ended."
                    startedAt:
                      type: string
                      description: "When it began."
                    finishedAt:
                      type: string
                      description: "When it ended."
                    seconds:
                      type: integer
                      description: "How long the restore and its checks took."
                  required:
                    - backup
                    - phase
                    - startedAt
                  description: "Its last restore test that has ended."
                message:
                  type: string
                  description: "What is wrong, or awaited."
              description: "What it last did."
              default: {}
          x-kubernetes-validations:
            - rule: "size(self.metadata.name) <= 63"
              message: "metadata.name may have at most 63 characters"
