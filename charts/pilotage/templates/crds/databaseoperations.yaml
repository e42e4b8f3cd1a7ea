{{- /* Written by `./dev generate`. Change the source, not this file. */}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databaseoperations.pilotage.dev
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: pilotage.dev
  names:
    kind: DatabaseOperation
    plural: databaseoperations
    singular: databaseoperation
    shortNames:
      - dbop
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
        - name: Phase
          type: string
          jsonPath: ".status.phase"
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
          description: "Something to do to a cluster. It runs once for its name, and stays as a record."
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
                        - FederatedResource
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
                  description: "The cluster to act on."
                switchover:
                  type: object
                  properties:
                    to:
                      type: string
                      maxLength: 63
                      description: "The pod to make primary, or a FederatedResource's site. Default: any healthy replica."
                  description: "Move the primary, losing nothing."
                restart:
                  type: object
                  description: "Restart every member in turn."
                replace:
                  type: object
                  properties:
                    member:
                      type: string
                      minLength: 1
                      maxLength: 63
                      description: "The pod, or a FederatedResource's site, whose data is deleted."
                  required:
                    - member
                  description: "Give a member a new volume, filled from the others."
                recover:
                  type: object
                  properties:
                    acceptDataLoss:
                      type: boolean
                      description: "Without this, the operation only reports what each member holds."
                      default: false
                    to:
                      type: string
                      maxLength: 63
                      description: "The pod to go on from. Default: the one that holds most."
                  description: "Force a primary or a master where no election can be safe."
                promote:
                  type: object
                  properties:
                    lossless:
                      type: boolean
                      description: "Wait until the source is read-only, and all that it holds is here."
                      default: false
                    epoch:
                      type: integer
                      description: "Fail unless replicaOf has this epoch."
                  description: "Stop following a source, and take writes."
                rotate:
                  type: object
                  properties:
                    passwords:
                      type: boolean
                      description: "Renew every generated password. The default, if nothing else is named."
                      default: false
                    users:
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 32
                        description: "A user's name."
                      maxItems: 256
                      description: "Renew the passwords of only these."
                    certificates:
                      type: boolean
                      description: "Renew the members' certificate and its key."
                      default: false
                    authority:
                      type: boolean
                      description: "Replace the cluster's CA, and with it the certificate."
                      default: false
                    overlap:
                      type: string
                      maxLength: 8
                      pattern: "^[0-9]{1,6}(s|m|h)$"
                      description: "How long clients have to read their Secret again: before the servers go over to a new CA, and before MySQL drops an old password."
                      default: "2m"
                  description: "Renew passwords, certificates or the CA, with no restart."
              required:
                - cluster
              description: "What to do. It cannot be changed."
              x-kubernetes-validations:
                - rule: "self == oldSelf"
                  message: "an operation cannot be changed; create another"
                - rule: "[has(self.switchover), has(self.restart), has(self.replace), has(self.recover), has(self.promote), has(self.rotate)].filter(given, given).size() == 1"
                  message: "give exactly one of switchover, restart, replace, recover, promote, rotate"
            status:
              type: object
              properties:
                phase:
                  type: string
                  enum:
                    - Failed
                    - Pending
                    - Running
                    - Succeeded
                  description: "Pending, Running, Succeeded or Failed."
                message:
                  type: string
                  description: "What is awaited, or how the operation ended."
                startedAt:
                  type: string
                  description: "When it began to run."
                finishedAt:
                  type: string
                  description: "When it ended."
                intent:
                  type: object
                  additionalProperties:
                    type: string
                  description: "What it set out to change, so that it never acts twice."
              description: "How far it has come."
              default: {}
