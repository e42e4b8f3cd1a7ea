{{- /* Written by `./dev generate`. Change the source, not this file. */}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cassandraclusters.pilotage.dev
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: pilotage.dev
  names:
    kind: CassandraCluster
    plural: cassandraclusters
    singular: cassandracluster
    shortNames:
      - cac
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
        - name: Phase
          type: string
          jsonPath: ".status.phase"
          priority: 0
        - name: Repaired
          type: string
          jsonPath: ".status.repair.lastSuccess"
          priority: 1
        - name: Ready
          type: integer
          jsonPath: ".status.readyReplicas"
          priority: 0
        - name: Replicas
          type: integer
          jsonPath: ".status.replicas"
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
          description: "A Cassandra ring that joins, shrinks, replaces, repairs and upgrades its nodes by itself."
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
                      description: "Whether clients that connect without TLS are refused."
                      default: true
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
                  description: "The backup to start from. It is read at creation. Without orCreate, it is refused beside retained volumes."
                  x-kubernetes-validations:
                    - rule: "has(self.name) ? !(has(self.store) || has(self.cluster) || has(self.backup)) : has(self.store) && (has(self.cluster) || (has(self.orCreate) && self.orCreate))"
                      message: "give either name, or store and cluster"
                    - rule: "!(has(self.orCreate) && self.orCreate) || !(has(self.name) || has(self.backup) || (has(self.cluster) && has(self.cluster.id)))"
                      message: "orCreate takes the latest data, so it goes with store, and with no name, backup, time or cluster.id"
                nodePools:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 52
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        description: "The pool's name."
                      replicas:
                        type: integer
                        minimum: 0
                        maximum: 500
                        description: "How many members it has."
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
                        description: "Each member's volume. Default: the cluster's."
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
                        description: "Each member's CPU and memory. Default: the cluster's."
                      config:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: "Server settings, over the cluster's."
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
                        description: "Merged over the cluster's podTemplate."
                      datacenter:
                        type: string
                        maxLength: 63
                        pattern: "^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$"
                        description: "The nodes' datacenter. It cannot change."
                        default: dc1
                      rack:
                        type: string
                        maxLength: 63
                        pattern: "^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$"
                        description: "The nodes' rack. It cannot change. Default: the pool's name."
                    required:
                      - name
                      - replicas
                  minItems: 1
                  maxItems: 32
                  description: "Groups of like members. A pool that is taken out hands over its data first."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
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
                  description: "Each member's volume, in pools that name none."
                services:
                  type: object
                  properties:
                    client:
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
                      description: "The Service that clients connect to."
                      default: {}
                  description: "How the Service is exposed."
                  default: {}
                clusterName:
                  type: string
                  maxLength: 128
                  description: "The ring's own name. It cannot change. Default: the resource's name."
                datacenters:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        pattern: "^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$"
                        description: "The datacenter's name."
                      rebuildFrom:
                        type: string
                        maxLength: 63
                        pattern: "^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$"
                        description: "The datacenter that it is filled from. Default: any that serves."
                      replication:
                        type: object
                        additionalProperties:
                          type: integer
                          minimum: 0
                          maximum: 500
                          description: "A replication factor."
                        description: "Each keyspace's replication factor here, applied when the datacenter is added or removed. 0 keeps a keyspace out, and lets the datacenter go."
                    required:
                      - name
                  maxItems: 32
                  description: "How datacenters are added and removed. Pools make them."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                keyspaces:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        pattern: "^[A-Za-z0-9_]{1,48}$"
                        description: "The keyspace's exact name."
                      replication:
                        type: object
                        additionalProperties:
                          type: integer
                          minimum: 0
                          maximum: 500
                          description: "A replication factor."
                        description: "Its replication factor in each datacenter. One that is left out keeps the factor that it has."
                    required:
                      - name
                      - replication
                  maxItems: 256
                  description: "Keyspaces to create, and to keep at these replication factors. Removing one drops nothing."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                repair:
                  type: object
                  properties:
                    schedule:
                      type: string
                      maxLength: 128
                      description: "When a full repair of the ring begins: a cron line, in UTC. \"\" is never."
                      default: "0 3 * * 0"
                  description: "Anti-entropy repair, one node at a time."
                  default: {}
                externalSeeds:
                  type: array
                  items:
                    type: string
                    maxLength: 253
                    description: "A DNS name or an IPv4 address."
                  maxItems: 16
                  description: "Nodes of a ring elsewhere, which these datacenters join. With no replicas, they leave it."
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
                            keyspace:
                              type: string
                              pattern: "^(\\*|[A-Za-z0-9_]{1,48})$"
                              description: "A keyspace's exact name, or \"*\" for all."
                            privileges:
                              type: array
                              items:
                                type: string
                                enum:
                                  - ALL
                                  - ALTER
                                  - AUTHORIZE
                                  - CREATE
                                  - DROP
                                  - MODIFY
                                  - SELECT
                                description: "A permission, such as SELECT or MODIFY."
                              minItems: 1
                              maxItems: 8
                              description: "What the user may do there."
                          required:
                            - keyspace
                            - privileges
                        maxItems: 64
                        description: "The user's permissions."
                    required:
                      - name
                  maxItems: 128
                  description: "Roles that can log in, each with a Secret. Removing one drops it."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
              required:
                - version
                - nodePools
              description: "The ring that is wanted."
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
                ring:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: "The node's pod."
                      datacenter:
                        type: string
                        description: "Its datacenter."
                      rack:
                        type: string
                        description: "Its rack."
                      hostID:
                        type: string
                        description: "Its identity in the ring."
                      state:
                        type: string
                        description: "Up, Down, Leaving, or Lost once its volume is."
                    required:
                      - name
                      - datacenter
                      - rack
                      - hostID
                      - state
                  description: "The nodes that own tokens."
                repair:
                  type: object
                  properties:
                    lastSuccess:
                      type: string
                      description: "All that was written before this time has been repaired."
                    running:
                      type: string
                      description: "The pod whose turn it is."
                    warning:
                      type: string
                      description: "Set when gc_grace_seconds is running out."
                  description: "How repairs stand."
              description: "The ring as it is."
              default: {}
          x-kubernetes-validations:
            - rule: "self.spec.nodePools.all(p, size(self.metadata.name) + size(p.name) <= 41)"
              message: "metadata.name and a pool's name may have at most 41 characters together"
            - rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')"
              message: "metadata.name must start with a letter, and hold only lower-case letters, digits and '-'"
            - rule: "has(self.spec.storage) || self.spec.nodePools.all(p, has(p.storage))"
              message: "give storage in every pool, or in spec.storage"
            - rule: "!has(self.spec.fromBackup) || has(oldSelf.spec.fromBackup) || (has(self.spec.fromBackup.orCreate) && self.spec.fromBackup.orCreate)"
              message: "spec.fromBackup cannot be added to a cluster that exists: restore into a new one"
            - rule: "self.spec.nodePools.exists(p, p.replicas > 0) || (has(self.spec.externalSeeds) && size(self.spec.externalSeeds) > 0)"
              message: "the pools have no node between them; to shut the ring down, set spec.stopped"
