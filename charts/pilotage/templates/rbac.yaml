{{- /* Written by `./dev generate`. Change the source, not this file. */}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pilotage
  namespace: {{ toJson ($.Release.Namespace) }}
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pilotage-operator
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: pilotage-operator
subjects:
  - kind: ServiceAccount
    name: pilotage
    namespace: {{ toJson ($.Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pilotage-election
  namespace: {{ toJson ($.Release.Namespace) }}
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - get
      - patch
    resourceNames:
      - pilotage
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pilotage-election
  namespace: {{ toJson ($.Release.Namespace) }}
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pilotage-election
subjects:
  - kind: ServiceAccount
    name: pilotage
    namespace: {{ toJson ($.Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pilotage-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
rules:
  - apiGroups:
      - pilotage.dev
    resources:
      - mysqlclusters
      - elasticsearchclusters
      - opensearchclusters
      - cassandraclusters
      - databaseoperations
      - backupstores
      - databasebackups
      - backupschedules
      - pilots
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pilotage-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
rules:
  - apiGroups:
      - pilotage.dev
    resources:
      - mysqlclusters
      - elasticsearchclusters
      - opensearchclusters
      - cassandraclusters
      - databaseoperations
      - backupstores
      - databasebackups
      - backupschedules
    verbs:
      - create
      - update
      - patch
      - delete
      - deletecollection
  - apiGroups:
      - pilotage.dev
    resources:
      - mysqlclusters/scale
    verbs:
      - get
      - update
      - patch
{{- if $.Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pilotage-operator
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
rules:
  - apiGroups:
      - ""
    resources:
      - nodes
    verbs:
      - get
      - list
      - watch
{{- range uniq $.Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pilotage-operator
  namespace: {{ toJson (.) }}
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
rules:
  - apiGroups:
      - ""
    resources:
      - serviceaccounts
      - services
      - configmaps
      - secrets
      - persistentvolumeclaims
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - rbac.authorization.k8s.io
    resources:
      - roles
      - rolebindings
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - policy
    resources:
      - poddisruptionbudgets
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - apps
    resources:
      - statefulsets
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - pilotage.dev
    resources:
      - pilots
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - get
      - list
      - watch
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
  - apiGroups:
      - pilotage.dev
    resources:
      - mysqlclusters
      - elasticsearchclusters
      - opensearchclusters
      - cassandraclusters
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - pilotage.dev
    resources:
      - mysqlclusters/finalizers
      - elasticsearchclusters/finalizers
      - opensearchclusters/finalizers
      - cassandraclusters/finalizers
    verbs:
      - update
  - apiGroups:
      - pilotage.dev
    resources:
      - databaseoperations
      - backupstores
      - backupschedules
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - pilotage.dev
    resources:
      - databasebackups
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - pilotage.dev
    resources:
      - mysqlclusters/status
      - elasticsearchclusters/status
      - opensearchclusters/status
      - cassandraclusters/status
      - databaseoperations/status
      - backupstores/status
      - databasebackups/status
      - backupschedules/status
      - sites/status
      - federatedresources/status
      - pilots/status
    verbs:
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pilotage-operator
  namespace: {{ toJson (.) }}
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pilotage-operator
subjects:
  - kind: ServiceAccount
    name: pilotage
    namespace: {{ toJson ($.Release.Namespace) }}
{{- end }}
{{- else }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pilotage-operator
  labels:
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
rules:
  - apiGroups:
      - ""
    resources:
      - nodes
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - serviceaccounts
      - services
      - configmaps
      - secrets
      - persistentvolumeclaims
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - rbac.authorization.k8s.io
    resources:
      - roles
      - rolebindings
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - policy
    resources:
      - poddisruptionbudgets
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - apps
    resources:
      - statefulsets
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - pilotage.dev
    resources:
      - pilots
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - get
      - list
      - watch
      - patch
      - delete
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
  - apiGroups:
      - pilotage.dev
    resources:
      - mysqlclusters
      - elasticsearchclusters
      - opensearchclusters
      - cassandraclusters
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - pilotage.dev
    resources:
      - mysqlclusters/finalizers
      - elasticsearchclusters/finalizers
      - opensearchclusters/finalizers
      - cassandraclusters/finalizers
    verbs:
      - update
  - apiGroups:
      - pilotage.dev
    resources:
      - databaseoperations
      - backupstores
      - backupschedules
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - pilotage.dev
    resources:
      - databasebackups
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - pilotage.dev
    resources:
      - mysqlclusters/status
      - elasticsearchclusters/status
      - opensearchclusters/status
      - cassandraclusters/status
      - databaseoperations/status
      - backupstores/status
      - databasebackups/status
      - backupschedules/status
      - sites/status
      - federatedresources/status
      - pilots/status
    verbs:
      - patch
  - apiGroups:
      - pilotage.dev
    resources:
      - sites
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - pilotage.dev
    resources:
      - federatedresources
    verbs:
      - get
      - list
      - watch
      - patch
{{- end }}
