{{- /* Written by `./dev generate`. Change the source, not this file. */}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databasebackups.pilotage.dev
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: pilotage.dev
  names:
    kind: DatabaseBackup
    plural: databasebackups
    singular: databasebackup
    shortNames:
      - dbb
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
        - name: Store
          type: string
          jsonPath: ".spec.store"
          priority: 0
        - name: Phase
          type: string
          jsonPath: ".status.phase"
          priority: 0
        - name: "Restore test"
          type: string
          jsonPath: ".status.restoreTest.phase"
          priority: 1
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
          description: "One backup of a cluster. The store alone is enough to restore it."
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
                  x-kubernetes-validations:
                    - rule: "self == oldSelf"
                      message: "it cannot be changed"
                store:
                  type: string
                  maxLength: 253
                  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                  description: "Where to."
                  x-kubernetes-validations:
                    - rule: "self == oldSelf"
                      message: "it cannot be changed"
                deletionPolicy:
                  type: string
                  enum:
                    - Delete
                    - Retain
                  description: "What becomes of the files when this resource is deleted."
                  default: Retain
              required:
                - cluster
                - store
              description: "What to back up."
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum:
                    - Expiring
                    - Failed
                    - Pending
                    - Running
                    - Succeeded
                  description: "Pending, Running, Succeeded, Failed or Expiring."
                message:
                  type: string
                  description: "What is awaited, how far it is, or how it ended."
                id:
                  type: string
                  description: "Its name in the store."
                clusterID:
                  type: string
                  description: "The identity of the cluster."
                store:
                  type: object
                  properties:
                    url:
                      type: string
                      maxLength: 512
                      pattern: "^(s3|gs|az)://[a-z0-9][-a-z0-9._]*(/[-A-Za-z0-9_][-A-Za-z0-9._=]*)*/?$"
                      description: "s3://, gs:// or az://, then a bucket and a prefix."
                    endpoint:
                      type: string
                      maxLength: 512
                      pattern: "^https?://[^@\\s]+$"
                      description: "The server's URL, if it is not the cloud's own."
                    region:
                      type: string
                      maxLength: 64
                      pattern: "^[-a-z0-9]+$"
                      description: "The S3 region. Default: the pod's AWS_REGION or AWS_DEFAULT_REGION, or us-east-1."
                    credentialsSecret:
                      type: string
                      maxLength: 253
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                      description: "A Secret with the keys. Default: the members' cloud identity."
                    claim:
                      type: string
                      maxLength: 253
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                      description: "A ReadWriteMany claim, in place of url. Members mount it, so its first use restarts them in turn."
                    encryptionSecret:
                      type: string
                      maxLength: 253
                      pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                      description: "A Secret whose `key` is an age identity. All that is written is encrypted to it."
                    readOnly:
                      type: boolean
                      description: "Nothing is written here or deleted: it is only restored from."
                  description: "The store, as it was when the backup began."
                members:
                  type: object
                  additionalProperties:
                    type: string
                  description: "The members that take it, each with the run of its pilot."
                attempts:
                  type: integer
                  description: "How often it has begun."
                leftovers:
                  type: array
                  items:
                    type: string
                  description: "The IDs of failed attempts whose files are still there."
                startedAt:
                  type: string
                  description: "It holds all that was acknowledged before this time."
                finishedAt:
                  type: string
                  description: "When it ended."
                size:
                  type: integer
                  description: "Bytes of data."
                uploaded:
                  type: integer
                  description: "Bytes sent to the store, after compression and without what it had."
                encryptedTo:
                  type: string
                  description: "The age recipient, whose identity is needed to restore it."
                restoreTest:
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
                  description: "Its last restore test."
              description: "How far it has come."
              default: {}
          x-kubernetes-validations:
            - rule: "size(self.metadata.name) <= 200"
              message: "metadata.name may have at most 200 characters"
