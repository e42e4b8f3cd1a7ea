{{- /* Written by `./dev generate`. Change the source, not this file. */}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pilots.pilotage.dev
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: pilotage.dev
  names:
    kind: Pilot
    plural: pilots
    singular: pilot
    shortNames:
      - plt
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
        - name: Role
          type: string
          jsonPath: ".status.role"
          priority: 0
        - name: State
          type: string
          jsonPath: ".status.state"
          priority: 0
        - name: Version
          type: string
          jsonPath: ".status.version"
          priority: 0
        - name: Message
          type: string
          jsonPath: ".status.message"
          priority: 1
        - name: Age
          type: date
          jsonPath: ".metadata.creationTimestamp"
          priority: 0
      schema:
        openAPIV3Schema:
          type: object
          description: "One database server's orders and report. Pilotage writes it; people only read it."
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
                clusterID:
                  type: string
                  description: "The cluster that the member belongs to."
                tls:
                  type: object
                  properties:
                    name:
                      type: string
                      description: "The Secret's name."
                    revision:
                      type: string
                      description: "Changes when the Secret must be read again."
                  required:
                    - name
                    - revision
                  description: "The member's certificates."
                orders:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: "What the member is to do, in its engine's terms."
                volume:
                  type: object
                  properties:
                    measure:
                      type: boolean
                      description: "Whether to report the volume's use."
                      default: false
                    grown:
                      type: boolean
                      description: "Whether the pool has grown, so that an empty volume may be too small."
                      default: false
                    admitted:
                      type: string
                      description: "The UID of the pod that may then begin on an empty volume."
                  description: "Set if the volume grows by itself, or once did."
              required:
                - clusterID
                - tls
              description: "Orders, from the operator."
            status:
              type: object
              properties:
                podUID:
                  type: string
                  description: "The pod that made this report."
                observedGeneration:
                  type: integer
                  description: "The orders that this report answers."
                role:
                  type: string
                  description: "What the member is to its cluster."
                state:
                  type: string
                  description: "What the member is doing or awaiting, as a code."
                message:
                  type: string
                  description: "The same as a sentence."
                version:
                  type: string
                  description: "The version of the running server."
                healthy:
                  type: boolean
                  description: "Whether the member does all that its role asks."
                failing:
                  type: boolean
                  description: "Whether the server fails to start."
                report:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: "More facts, in the engine's terms."
                backup:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  description: "How its jobs for backups and restores stand."
                tls:
                  type: string
                  description: "The revision of the certificates that the server has taken up."
                ailments:
                  type: object
                  properties:
                    disk:
                      type: integer
                      description: "How full the volume is: 80, 90, 95 or 100 percent. Below that, 0."
                    diskError:
                      type: string
                      description: "What the server said when it found no room."
                    crashes:
                      type: integer
                      description: "Deaths of a server that had come up, from the third in a row."
                    crash:
                      type: string
                      description: "The cause of the last."
                  description: "Set while the volume is filling or the server keeps dying."
                volume:
                  type: object
                  properties:
                    size:
                      type: integer
                      description: "The file system's size in bytes."
                    used:
                      type: integer
                      description: "The bytes that are not free, to within 1% of the size."
                    hourly:
                      type: integer
                      description: "The bytes that were being added in an hour, when `used` last changed."
                  required:
                    - size
                    - used
                  description: "The volume's use, if the orders ask for it."
              description: "The report, from the pilot."
              default: {}
