{{- /* Written by `./dev generate`. Change the source, not this file. */}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sites.pilotage.dev
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: pilotage.dev
  names:
    kind: Site
    plural: sites
    singular: site
    shortNames:
      - psite
    categories:
      - pilotage
  scope: Cluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
          priority: 0
        - name: Namespaces
          type: string
          jsonPath: ".spec.namespaces"
          priority: 0
        - name: Message
          type: string
          jsonPath: ".status.conditions[?(@.type==\"Ready\")].message"
          priority: 0
        - name: Age
          type: date
          jsonPath: ".metadata.creationTimestamp"
          priority: 0
      schema:
        openAPIV3Schema:
          type: object
          description: "A Kubernetes cluster to which this hub copies resources."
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
                kubeconfigSecret:
                  type: string
                  maxLength: 253
                  pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
                  description: "A Secret in the operator's namespace, with the key kubeconfig."
                namespaces:
                  type: array
                  items:
                    type: string
                    maxLength: 63
                    pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
                    description: "A namespace."
                  maxItems: 1000
                  description: "The namespaces whose FederatedResources may use it. The site must admit the hub to each: see `pilotage site join`. Default: none."
              required:
                - kubeconfigSecret
              description: "How it is reached, and who may use it."
            status:
              type: object
              properties:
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
                  description: "Ready: the hub reaches it."
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                tokenExpiresAt:
                  type: string
                  description: "When the token that the hub renews would expire. Empty for any other credentials."
              description: "Whether it is reached."
              default: {}
          x-kubernetes-validations:
            - rule: "self.metadata.name.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')"
              message: "metadata.name may hold only a-z, 0-9 and '-'"
