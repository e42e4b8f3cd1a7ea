{{- /* Written by `./dev generate`. Change the source, not this file. */}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backupstores.pilotage.dev
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: pilotage.dev
  names:
    kind: BackupStore
    plural: backupstores
    singular: backupstore
    shortNames:
      - bst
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
        - name: URL
          type: string
          jsonPath: ".spec.url"
          priority: 0
        - name: Claim
          type: string
          jsonPath: ".spec.claim"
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
          description: "Where backups are kept: a bucket or a volume."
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
                  default: false
              description: "Where it is, and how to get in."
              x-kubernetes-validations:
                - rule: "has(self.url) != has(self.claim)"
                  message: "give exactly one of url and claim"
                - rule: "has(self.url) || !(has(self.endpoint) || has(self.region) || has(self.credentialsSecret))"
                  message: "endpoint, region and credentialsSecret go with url"
            status:
              type: object
              properties:
                claim:
                  type: string
                  description: "The claim, once it was found fit to mount."
                credentialsSecret:
                  type: string
                  description: "The Secret, once it was found to exist."
                encryptionSecret:
                  type: string
                  description: "The Secret with the key, once it was found to exist."
                message:
                  type: string
                  description: "Why the claim or the Secret cannot be used."
              description: "What is known of its claim or its Secret."
              default: {}
