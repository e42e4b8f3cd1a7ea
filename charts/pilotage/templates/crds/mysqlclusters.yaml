{{- /* Written by `./dev generate`. Change the source, not this file. */}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mysqlclusters.pilotage.dev
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: pilotage.dev
  names:
    kind: MySQLCluster
    plural: mysqlclusters
    singular: mysqlcluster
    shortNames:
      - myc
    categories:
      - pilotage
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: ".spec.replicas"
          statusReplicasPath: ".status.replicas"
          labelSelectorPath: ".status.selector"
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: ".status.phase"
          priority: 0
        - name: Ready
          type: integer
          jsonPath: ".status.readyReplicas"
          priority: 0
        - name: Replicas
          type: integer
          jsonPath: ".spec.replicas"
          priority: 0
        - name: Primary
          type: string
          jsonPath: ".status.primary"
          priority: 0
        - name: Version
          type: string
          jsonPath: ".status.version"
          priority: 0
        - name: Reason
          type: string
          jsonPath: ".status.conditions[?(@.type==\"Progressing\")].reason"
          priority: 0
        - name: Message
          type: string
          jsonPath: ".status.conditions[?(@.type==\"Progressing\")].message"
          priority: 1
        - name: Age
          type: date
          jsonPath: ".metadata.creationTimestamp"
          priority: 0
      schema:
        openAPIV3Schema:
          type: object
          description: "A replicated MySQL cluster that loses no acknowledged write."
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
                version:
                  type: string
                  maxLength: 16
                  pattern: "^[0-9]+\\.[0-9]+(\\.[0-9]+)?$"
                  description: "The server's version, in quotes. \"8.4\" means a patch release that Pilotage pins in status."
                image:
                  type: string
                  maxLength: 512
                  description: "An image to run in place of the stock one."
                config:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: "Server settings. Those that Pilotage owns are refused."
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
                  description: "CPU and memory of each member. The server's caches follow the memory limit."
                podTemplate:
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                          description: "Labels to put on the pods."
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                          description: "Annotations to put on the object."
                      description: "Labels and annotations of the pods."
                    spec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: "Merged over the pod's spec. Containers, volumes and env merge by name."
                    remove:
                      type: array
                      items:
                        type: string
                        enum:
                          - affinity
                          - imagePullSecrets
                          - securityContext
                          - securityContext.fsGroup
                          - securityContext.fsGroupChangePolicy
                          - securityContext.runAsGroup
                          - securityContext.runAsNonRoot
                          - securityContext.runAsUser
                          - securityContext.seccompProfile
                          - server.livenessProbe
                          - server.securityContext
                        description: "A field of the pod's spec, or of the server's container."
                      maxItems: 16
                      description: "Pilotage's defaults to leave out, before `spec` is merged."
                  description: "Merged over each member's pod."
                serviceAccount:
                  type: object
                  properties:
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                      description: "Annotations to put on the object."
                  description: "The members' ServiceAccount."
                tls:
                  type: object
                  properties:
                    serverSecret:
                      type: string
                      maxLength: 253
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                      description: "A Secret with tls.crt, tls.key and optionally ca.crt, which clients see in place of the certificate that Pilotage issues."
                    extraNames:
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        description: "A DNS name or an IP address."
                      maxItems: 64
                      description: "More names on the certificate that Pilotage issues."
                    required:
                      type: boolean
                      description: "Whether clients without TLS are refused. Default: true, except for a MySQL cluster that was created while the default was false. The search engines always refuse them."
                    duration:
                      type: string
                      maxLength: 8
                      pattern: "^[0-9]{1,6}(s|m|h)$"
                      description: "The life of the certificate that Pilotage issues, such as 2160h. It is renewed with a third left."
                      x-kubernetes-validations:
                        - rule: "duration(self) >= duration('2m') && duration(self) <= duration('87600h')"
                          message: "must be from 2m to 87600h"
                  description: "The certificate that clients see."
                  default: {}
                maintenance:
                  type: object
                  properties:
                    schedule:
                      type: string
                      maxLength: 128
                      description: "When each window opens: a cron line of five fields, such as 0 2 * * SUN."
                      x-kubernetes-validations:
                        - rule: "self.matches('^[[:space:]]*([^[:space:]]+[[:space:]]+){4}[^[:space:]]+[[:space:]]*$')"
                          message: "is not a cron line: give minute, hour, day of month, month and day of week, in five fields"
                    duration:
                      type: string
                      maxLength: 8
                      pattern: "^[0-9]{1,6}(s|m|h)$"
                      description: "How long each window stays open, such as 4h or 90m."
                      x-kubernetes-validations:
                        - rule: "duration(self) >= duration('1m') && duration(self) <= duration('168h')"
                          message: "must be from 1m to 168h"
                    timeZone:
                      type: string
                      maxLength: 64
                      description: "The zone of the schedule, such as Europe/Oslo."
                      x-kubernetes-validations:
                        - rule: "timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0"
                          message: "is not a zone such as UTC or Europe/Oslo"
                      default: UTC
                  required:
                    - schedule
                    - duration
                  description: "When restarts and upgrades may begin. Repairs never wait. Default: at any time."
                paused:
                  type: boolean
                  description: "The operator changes only certificates and the disruption budget. Elections go on."
                  default: false
                stopped:
                  type: boolean
                  description: "The pods are shut down cleanly. Volumes stay."
                  default: false
                deletionPolicy:
                  type: string
                  enum:
                    - Delete
                    - Retain
                  description: "What becomes of volumes, credentials and identity when the resource is deleted."
                  default: Retain
                trustSecret:
                  type: string
                  maxLength: 253
                  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                  description: "A Secret with ca.crt, ca.key and seed, read at creation. Clusters that are made with one such Secret trust each other's certificates, and generate the same passwords."
                fromBackup:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                      description: "A DatabaseBackup in this namespace."
                    store:
                      type: string
                      maxLength: 253
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                      description: "Or a BackupStore in this namespace."
                    cluster:
                      type: object
                      properties:
                        namespace:
                          type: string
                          maxLength: 63
                          pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                          description: "The namespace that it was in."
                        name:
                          type: string
                          maxLength: 63
                          pattern: "^[a-z]([-a-z0-9]*[a-z0-9])?$"
                          description: "Its name."
                        id:
                          type: string
                          maxLength: 63
                          pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                          description: "Its clusterID. Needed if several have had this name."
                      required:
                        - namespace
                        - name
                      description: "With store: the cluster that was backed up."
                    backup:
                      type: string
                      maxLength: 253
                      pattern: "^[-.a-zA-Z0-9]+$"
                      description: "With store: the backup's ID or name. Default: the latest."
                    orCreate:
                      type: boolean
                      description: "With store: restore the latest data of any cluster of that name, and start empty only if the store answers and has none. Retained volumes are taken back. `cluster` defaults to this one."
                    check:
                      type: object
                      properties:
                        query:
                          type: string
                          maxLength: 4096
                          description: "SQL or CQL that must return a row whose first value is not 0, false or null. For a search engine, `INDEX/_search?q=...`, which must have a hit."
                      description: "Run the engine's own checks on the restored data. The restore fails unless they pass."
                    time:
                      type: string
                      maxLength: 40
                      description: "Go on from the backup to this moment, by the binlog archive. Such as 2030-01-31T14:05:00Z."
                      x-kubernetes-validations:
                        - rule: "self.matches('(Z|:[0-9.]+[-+][0-9:]+)$')"
                          message: "a time without a zone is ambiguous: add Z for UTC, or an offset such as +01:00"
                  description: "The backup to start from. It is read at creation. Without orCreate, it is refused beside retained volumes."
                  x-kubernetes-validations:
                    - rule: "has(self.name) ? !(has(self.store) || has(self.cluster) || has(self.backup)) : has(self.store) && (has(self.cluster) || (has(self.orCreate) && self.orCreate))"
                      message: "give either name, or store and cluster"
                    - rule: "!(has(self.orCreate) && self.orCreate) || !(has(self.name) || has(self.backup) || (has(self.cluster) && has(self.cluster.id)))"
                      message: "orCreate takes the latest data, so it goes with store, and with no name, backup, time or cluster.id"
                storage:
                  type: object
                  properties:
                    size:
                      type: string
                      maxLength: 32
                      pattern: "^([0-9]+(?:\\.[0-9]+)?)([eE][0-9]{1,2}|[KMGTPE]i|[mkMGTPE])?$"
                      description: "Size of each member's volume. It can grow, not shrink."
                    maxSize:
                      type: string
                      maxLength: 32
                      pattern: "^([0-9]+(?:\\.[0-9]+)?)([eE][0-9]{1,2}|[KMGTPE]i|[mkMGTPE])?$"
                      description: "With this, volumes grow by themselves before they fill, up to this size."
                    className:
                      type: string
                      maxLength: 253
                      description: "The StorageClass of new volumes. Default: the cluster's default class."
                  required:
                    - size
                  description: "Each member's volume."
                replicas:
                  type: integer
                  minimum: 1
                  maximum: 9
                  description: "How many members. Odd numbers are best."
                  default: 3
                port:
                  type: integer
                  minimum: 1024
                  maximum: 65535
                  description: "The port that clients connect to."
                  default: 3306
                databases:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 64
                        description: "The database's name."
                      characterSet:
                        type: string
                        maxLength: 64
                        pattern: "^[A-Za-z0-9_]+$"
                        description: "The default for its new tables, such as utf8mb4."
                      collation:
                        type: string
                        maxLength: 64
                        pattern: "^[A-Za-z0-9_]+$"
                        description: "The default for its new tables, such as utf8mb4_bin."
                    required:
                      - name
                  maxItems: 256
                  description: "Databases to create. Removing one never drops it."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                users:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        minLength: 1
                        maxLength: 32
                        description: "The name to log in with."
                      secretName:
                        type: string
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        description: "The Secret to write the user's credentials to."
                      passwordSecret:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                            description: "A Secret in the cluster's namespace."
                          key:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: "The key that holds the value."
                            default: password
                        required:
                          - name
                        description: "Where the password comes from. Default: it is generated."
                      grants:
                        type: array
                        items:
                          type: object
                          properties:
                            database:
                              type: string
                              minLength: 1
                              maxLength: 64
                              description: "A database's exact name, or \"*\" for all."
                            databasePattern:
                              type: string
                              minLength: 2
                              maxLength: 64
                              description: "In place of database: how the names begin, and \"*\", as in \"test_*\"."
                            table:
                              type: string
                              minLength: 1
                              maxLength: 64
                              description: "One table or view of the database, which need not exist yet."
                            privileges:
                              type: array
                              items:
                                type: string
                                maxLength: 64
                                description: "A privilege, such as SELECT or ALL."
                              minItems: 1
                              maxItems: 64
                              description: "What the user may do there."
                          required:
                            - privileges
                        maxItems: 64
                        description: "The user's privileges."
                      maxConnections:
                        type: integer
                        minimum: 0
                        maximum: 100000
                        description: "The most sessions that it may have on each member. Default: no limit."
                    required:
                      - name
                  maxItems: 128
                  description: "Accounts, each with a Secret. Removing one drops it."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                services:
                  type: object
                  properties:
                    primary:
                      type: object
                      properties:
                        type:
                          type: string
                          enum:
                            - ClusterIP
                            - LoadBalancer
                            - NodePort
                          description: "The Service's type."
                          default: ClusterIP
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                          description: "Annotations to put on the object."
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                          description: "Labels to put on the Service."
                        loadBalancerSourceRanges:
                          type: array
                          items:
                            type: string
                            maxLength: 43
                            description: "A CIDR, such as 192.0.2.0/24."
                          maxItems: 256
                          description: "For a LoadBalancer: the only networks that may connect."
                        loadBalancerClass:
                          type: string
                          maxLength: 317
                          description: "For a LoadBalancer: its implementation. A change needs a new Service."
                        externalTrafficPolicy:
                          type: string
                          enum:
                            - Cluster
                            - Local
                          description: "For a NodePort or LoadBalancer. Local keeps the clients' addresses. Default: Cluster."
                        internalTrafficPolicy:
                          type: string
                          enum:
                            - Cluster
                            - Local
                          description: "With Local, a pod reaches only a member on its own node. Default: Cluster."
                        ipFamilyPolicy:
                          type: string
                          enum:
                            - PreferDualStack
                            - RequireDualStack
                            - SingleStack
                          description: "Whether it has an address of each IP family. Default: SingleStack."
                        ipFamilies:
                          type: array
                          items:
                            type: string
                            enum:
                              - IPv4
                              - IPv6
                            description: "An IP family."
                          maxItems: 2
                          description: "Its IP families. A change of the first needs a new Service."
                      description: "The Service that takes writes."
                      default: {}
                    replicas:
                      type: object
                      properties:
                        type:
                          type: string
                          enum:
                            - ClusterIP
                            - LoadBalancer
                            - NodePort
                          description: "The Service's type."
                          default: ClusterIP
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                          description: "Annotations to put on the object."
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                          description: "Labels to put on the Service."
                        loadBalancerSourceRanges:
                          type: array
                          items:
                            type: string
                            maxLength: 43
                            description: "A CIDR, such as 192.0.2.0/24."
                          maxItems: 256
                          description: "For a LoadBalancer: the only networks that may connect."
                        loadBalancerClass:
                          type: string
                          maxLength: 317
                          description: "For a LoadBalancer: its implementation. A change needs a new Service."
                        externalTrafficPolicy:
                          type: string
                          enum:
                            - Cluster
                            - Local
                          description: "For a NodePort or LoadBalancer. Local keeps the clients' addresses. Default: Cluster."
                        internalTrafficPolicy:
                          type: string
                          enum:
                            - Cluster
                            - Local
                          description: "With Local, a pod reaches only a member on its own node. Default: Cluster."
                        ipFamilyPolicy:
                          type: string
                          enum:
                            - PreferDualStack
                            - RequireDualStack
                            - SingleStack
                          description: "Whether it has an address of each IP family. Default: SingleStack."
                        ipFamilies:
                          type: array
                          items:
                            type: string
                            enum:
                              - IPv4
                              - IPv6
                            description: "An IP family."
                          maxItems: 2
                          description: "Its IP families. A change of the first needs a new Service."
                      description: "The Service of the healthy replicas."
                      default: {}
                  description: "How the Services are exposed."
                  default: {}
                failover:
                  type: object
                  properties:
                    timeout:
                      type: string
                      maxLength: 16
                      pattern: "^([0-9]+(?:\\.[0-9]+)?)(ms|s|m)$"
                      description: "How long a primary may be silent, or unable to commit, before it is replaced. A crash is acted on at once."
                      x-kubernetes-validations:
                        - rule: "duration(self) >= duration('1s') && duration(self) <= duration('10m')"
                          message: "must be between 1s and 10m"
                      default: "3s"
                    drainTimeout:
                      type: string
                      maxLength: 16
                      pattern: "^([0-9]+(?:\\.[0-9]+)?)(ms|s|m)$"
                      description: "How long open transactions may take to finish in a switchover. New connections wait meanwhile."
                      x-kubernetes-validations:
                        - rule: "duration(self) <= duration('10s')"
                          message: "must be 10s or less"
                  description: "When a primary is replaced."
                  default: {}
                binlogArchive:
                  type: object
                  properties:
                    store:
                      type: string
                      maxLength: 253
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                      description: "A BackupStore in this namespace."
                  required:
                    - store
                  description: "Where every transaction is kept, so that any moment can be restored."
                replicaOf:
                  type: object
                  properties:
                    host:
                      type: string
                      maxLength: 253
                      pattern: "^[-A-Za-z0-9._:]+$"
                      description: "The source's name or address."
                    port:
                      type: integer
                      minimum: 1
                      maximum: 65535
                      description: "Its port."
                      default: 3306
                    credentialsSecret:
                      type: string
                      maxLength: 253
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                      description: "A Secret with username and password, of an account with REPLICATION SLAVE and REPLICATION CLIENT, and BACKUP_ADMIN for a clone."
                    caSecret:
                      type: string
                      maxLength: 253
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                      description: "A Secret with ca.crt, which issued the source's certificate. Default: the public authorities."
                    verify:
                      type: string
                      enum:
                        - Identity
                        - Issuer
                        - None
                      description: "What is checked in the source's certificate: its issuer and its name, its issuer alone, or nothing. Default: Identity; but Issuer with a caSecret, if host is an IP address or there are clusterIDs."
                    ignoreDatabases:
                      type: array
                      items:
                        type: string
                        maxLength: 64
                        pattern: "^[^.\\x00-\\x1f]+$"
                        description: "A database. * is any text."
                      maxItems: 256
                      description: "Databases whose changes are left out."
                    ignoreTables:
                      type: array
                      items:
                        type: string
                        maxLength: 129
                        pattern: "^[^.\\x00-\\x1f]+\\.[^\\x00-\\x1f]+$"
                        description: "DATABASE.TABLE. * is any text."
                      maxItems: 256
                      description: "Tables whose changes are left out, such as mysql.rds_*."
                    seed:
                      type: string
                      enum:
                        - Backup
                        - Clone
                        - Manual
                      description: "Where a new cluster's data comes from: the source, fromBackup, or you."
                      default: Clone
                    epoch:
                      type: integer
                      minimum: 0
                      description: "To follow again after a promotion, set it to status.replication.epoch. A lower one is ignored."
                      default: 0
                    clusterIDs:
                      type: array
                      items:
                        type: string
                        maxLength: 63
                        description: "A clusterID."
                      description: "The other MySQLClusters that share this data. Their election markers are no difference."
                  required:
                    - host
                    - credentialsSecret
                  description: "A server to follow, read-only. Only a promote operation ends that."
              required:
                - version
                - storage
              description: "The cluster that is wanted."
            status:
              type: object
              properties:
                clusterID:
                  type: string
                  description: "The cluster's identity, which outlives the resource."
                observedGeneration:
                  type: integer
                  description: "The generation of the spec that this status describes."
                phase:
                  type: string
                  description: "Creating, Healthy, Updating, Degraded, Unavailable, Paused, Stopped or Deleting."
                replicas:
                  type: integer
                  description: "How many members there are."
                readyReplicas:
                  type: integer
                  description: "How many members serve clients."
                pools:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: "The pool's name."
                      replicas:
                        type: integer
                        description: "How many members it has."
                      readyReplicas:
                        type: integer
                        description: "How many of them serve clients."
                    required:
                      - name
                      - replicas
                      - readyReplicas
                  description: "The same counts for each pool."
                selector:
                  type: string
                  description: "The label selector of the members' pods."
                version:
                  type: string
                  description: "The version that every member has reached."
                lastBackup:
                  type: object
                  properties:
                    name:
                      type: string
                      description: "Its DatabaseBackup."
                    time:
                      type: string
                      description: "When it began."
                  required:
                    - name
                    - time
                  description: "The last backup that succeeded."
                lastProvenBackup:
                  type: object
                  properties:
                    name:
                      type: string
                      description: "Its DatabaseBackup."
                    time:
                      type: string
                      description: "When it began."
                  required:
                    - name
                    - time
                  description: "The last backup that passed a restore test."
                tls:
                  type: object
                  properties:
                    expires:
                      type: string
                      description: "When the members' certificate, or the user's own if sooner, expires."
                    authorityExpires:
                      type: string
                      description: "When the CA that issues the members' certificate expires."
                  required:
                    - expires
                    - authorityExpires
                  description: "When the certificates expire."
                maintenance:
                  type: object
                  properties:
                    waiting:
                      type: array
                      items:
                        type: string
                      description: "The changes that wait."
                    until:
                      type: string
                      description: "When the next window opens."
                  required:
                    - waiting
                    - until
                  description: "What waits for the maintenance window."
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: "Ready, Healthy or Progressing."
                      status:
                        type: string
                        description: "True or False."
                      reason:
                        type: string
                        description: "The cause, as a code."
                      message:
                        type: string
                        description: "What is awaited, and what a person can do."
                      lastTransitionTime:
                        type: string
                        description: "When the status last changed."
                      observedGeneration:
                        type: integer
                        description: "The generation of the spec that was judged."
                    required:
                      - type
                      - status
                      - reason
                  description: "Ready, Healthy and Progressing."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                primary:
                  type: string
                  description: "The pod that takes writes."
                replication:
                  type: object
                  properties:
                    role:
                      type: string
                      description: "Writable, Closing or Following."
                    epoch:
                      type: integer
                      description: "That of its last promotion; or, while it follows, its source's."
                    address:
                      type: string
                      description: "Where another cluster can follow it."
                    source:
                      type: string
                      description: "The server that it follows."
                  required:
                    - role
                  description: "Its place among clusters."
                binlogArchive:
                  type: object
                  properties:
                    earliest:
                      type: string
                      description: "The first moment that can be restored. Empty until there is a backup."
                    latest:
                      type: string
                      description: "The archive holds all that was acknowledged before this moment."
                  required:
                    - latest
                  description: "The moments that can be restored."
                tlsByDefault:
                  type: boolean
                  description: "Whether TLS is required while spec.tls.required is unset. It is settled at creation."
              description: "The cluster as it is."
              default: {}
          x-kubernetes-validations:
            - rule: "size(self.metadata.name) <= 46"
              message: "metadata.name may have at most 46 characters"
            - rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')"
              message: "metadata.name must start with a letter, and hold only lower-case letters, digits and '-'"
            - rule: "!has(self.spec.fromBackup) || has(oldSelf.spec.fromBackup) || (has(self.spec.fromBackup.orCreate) && self.spec.fromBackup.orCreate)"
              message: "spec.fromBackup cannot be added to a cluster that exists: restore into a new one"
