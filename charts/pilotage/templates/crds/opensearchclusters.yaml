{{- /* Written by `./dev generate`. Change the source, not this file. */}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: opensearchclusters.pilotage.dev
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: pilotage.dev
  names:
    kind: OpenSearchCluster
    plural: opensearchclusters
    singular: opensearchcluster
    shortNames:
      - osc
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
        - name: Health
          type: string
          jsonPath: ".status.health"
          priority: 0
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
          description: "A search cluster that scales, shrinks and upgrades without losing a shard."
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
                      roles:
                        type: array
                        items:
                          type: string
                          enum:
                            - cluster_manager
                            - data
                            - data_cold
                            - data_content
                            - data_frozen
                            - data_hot
                            - data_warm
                            - ingest
                            - master
                            - ml
                            - remote_cluster_client
                            - transform
                          description: "A role. cluster_manager is another name for master."
                        maxItems: 16
                        description: "What the nodes do. With none, they only coordinate requests."
                    required:
                      - name
                      - replicas
                      - roles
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
                plugins:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 128
                        pattern: "^[A-Za-z0-9][-A-Za-z0-9_.]*$"
                        description: "The plugin's name, such as analysis-icu."
                      url:
                        type: string
                        maxLength: 2048
                        pattern: "^(https?|file)://[^/@\\s]*/\\S*$"
                        description: "Where its zip is, with no login in it. Default: the maker's own repository."
                    required:
                      - name
                  maxItems: 32
                  description: "Plugins to install on every node."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                remoteClusters:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        description: "What searches call it, as in NAME:INDEX."
                      seeds:
                        type: array
                        items:
                          type: string
                          maxLength: 259
                          pattern: "^([-.A-Za-z0-9]+|\\[[0-9A-Fa-f:.]+\\]):[0-9]{1,5}$"
                          description: "A node's transport address, such as 10.1.2.3:9300."
                        minItems: 1
                        maxItems: 8
                        description: "Some of its nodes. The others are learnt from these."
                    required:
                      - name
                      - seeds
                  maxItems: 64
                  description: "Clusters with the same trustSecret that searches may reach."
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
                            indices:
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 255
                                description: "An index's name, in which * matches anything."
                              minItems: 1
                              maxItems: 64
                              description: "Where the privileges hold."
                            privileges:
                              type: array
                              items:
                                type: string
                                enum:
                                  - all
                                  - manage
                                  - read
                                  - write
                                description: "read, write (which creates indices too), manage or all."
                              minItems: 1
                              maxItems: 4
                              description: "What the user may do there."
                          required:
                            - indices
                            - privileges
                        maxItems: 64
                        description: "The user's privileges."
                      roles:
                        type: array
                        items:
                          type: string
                          maxLength: 128
                          pattern: "^[A-Za-z0-9_][-A-Za-z0-9_.]*$"
                          description: "A role's name."
                        maxItems: 64
                        description: "Roles that the server already has, beside the grants."
                    required:
                      - name
                  maxItems: 128
                  description: "Accounts, each with a Secret. Removing one drops it."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                roleMappings:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                        description: "The mapping's name."
                      groups:
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 1024
                          description: "A group's DN, or its name in a token."
                        maxItems: 64
                        description: "It applies to the members of any of these groups."
                      users:
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 1024
                          description: "A name that a user logs in with."
                        maxItems: 64
                        description: "It applies to these users too."
                      grants:
                        type: array
                        items:
                          type: object
                          properties:
                            indices:
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 255
                                description: "An index's name, in which * matches anything."
                              minItems: 1
                              maxItems: 64
                              description: "Where the privileges hold."
                            privileges:
                              type: array
                              items:
                                type: string
                                enum:
                                  - all
                                  - manage
                                  - read
                                  - write
                                description: "read, write (which creates indices too), manage or all."
                              minItems: 1
                              maxItems: 4
                              description: "What the user may do there."
                          required:
                            - indices
                            - privileges
                        maxItems: 64
                        description: "Their privileges."
                      roles:
                        type: array
                        items:
                          type: string
                          maxLength: 128
                          pattern: "^[A-Za-z0-9_][-A-Za-z0-9_.]*$"
                          description: "A role's name."
                        maxItems: 64
                        description: "Roles that the server already has, beside the grants."
                    required:
                      - name
                  maxItems: 64
                  description: "What the users of an LDAP, SAML or OIDC provider may do."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                securityConfig:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: "OpenSearch only: `config.dynamic` of the security plugin's config.yml, such as `authc` and `authz`. Elasticsearch's realms go in `config`."
                secureSettings:
                  type: array
                  items:
                    type: object
                    properties:
                      secretName:
                        type: string
                        maxLength: 253
                        pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                        description: "A Secret in the cluster's namespace."
                      entries:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              type: string
                              maxLength: 253
                              pattern: "^[-._A-Za-z0-9]+$"
                              description: "A key of the Secret."
                            setting:
                              type: string
                              maxLength: 253
                              pattern: "^[A-Za-z0-9_][-._A-Za-z0-9]*$"
                              description: "The secure setting to give its value. Default: the key."
                          required:
                            - key
                        maxItems: 64
                        description: "The keys to take. Default: all, under their own names."
                    required:
                      - secretName
                  maxItems: 16
                  description: "Secrets whose keys go into the keystore. A change of a reloadable one restarts nothing."
              required:
                - version
                - nodePools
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
                health:
                  type: string
                  description: "green, yellow, red, or unknown while no master reports."
                master:
                  type: string
                  description: "The pod of the elected master."
                uuid:
                  type: string
                  description: "The UUID that the servers gave the cluster."
              description: "The cluster as it is."
              default: {}
          x-kubernetes-validations:
            - rule: "self.spec.nodePools.all(p, size(self.metadata.name) + size(p.name) <= 48)"
              message: "metadata.name and a pool's name may have at most 48 characters together"
            - rule: "self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')"
              message: "metadata.name must start with a letter, and hold only lower-case letters, digits and '-'"
            - rule: "has(self.spec.storage) || self.spec.nodePools.all(p, has(p.storage))"
              message: "give storage in every pool, or in spec.storage"
            - rule: "!has(self.spec.fromBackup) || has(oldSelf.spec.fromBackup) || (has(self.spec.fromBackup.orCreate) && self.spec.fromBackup.orCreate)"
              message: "spec.fromBackup cannot be added to a cluster that exists: restore into a new one"
            - rule: "self.spec.nodePools.exists(p, p.roles.exists(role, role in ['master', 'cluster_manager']))"
              message: "no pool has the role master, so no node could lead the cluster"
            - rule: "self.spec.nodePools.all(p, p.replicas > 0 || !p.roles.exists(role, role in ['master', 'cluster_manager']))"
              message: "a pool of masters cannot be emptied: add other masters, then take this pool out of the list"
