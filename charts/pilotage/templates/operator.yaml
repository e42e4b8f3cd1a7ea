{{- /* Written by `./dev generate`. Change the source, not this file. */}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pilotage
  namespace: {{ toJson ($.Release.Namespace) }}
  labels:
    app.kubernetes.io/name: pilotage
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pilotage
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pilotage
  namespace: {{ toJson ($.Release.Namespace) }}
  labels:
    app.kubernetes.io/name: pilotage
    app.kubernetes.io/managed-by: {{ toJson ($.Release.Service) }}
spec:
  replicas: {{ toJson (int $.Values.replicas) }}
  selector:
    matchLabels:
      app.kubernetes.io/name: pilotage
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pilotage
      {{- if $.Values.podAnnotations }}
      annotations: {{ toJson ($.Values.podAnnotations) }}
      {{- end }}
    spec:
      serviceAccountName: pilotage
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      containers:
        - name: operator
          image: {{ toJson (include "pilotage.image" $) }}
          imagePullPolicy: IfNotPresent
          args:
            - operator
            - "--namespace"
            - {{ toJson ($.Release.Namespace) }}
            {{- if $.Values.namespaces }}
            - {{ printf "--namespaces=%s" (uniq $.Values.namespaces | join ",") | toJson }}
            {{- end }}
            {{- if $.Values.imagePullSecrets }}
            - {{ printf "--image-pull-secret=%s" (include "pilotage.pullSecrets" $) | toJson }}
            {{- end }}
            {{- if $.Values.databaseRegistry }}
            - {{ printf "--database-registry=%s" (trimSuffix "/" $.Values.databaseRegistry) | toJson }}
            {{- end }}
            {{- if $.Values.mysqlVersions }}
            - {{ printf "--mysql-versions=%s" (join "," $.Values.mysqlVersions) | toJson }}
            {{- end }}
            {{- if ne $.Values.logFormat "json" }}
            - {{ printf "--log-format=%s" ($.Values.logFormat) | toJson }}
            {{- end }}
          env:
            - name: USER
              value: pilotage
            - name: PILOTAGE_IMAGE
              value: {{ toJson (include "pilotage.image" $) }}
          ports:
            - name: health
              containerPort: 8081
            - name: metrics
              containerPort: 9444
          startupProbe:
            httpGet:
              path: "/live"
              port: health
            timeoutSeconds: 5
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet:
              path: "/live"
              port: health
            timeoutSeconds: 5
            periodSeconds: 10
          livenessProbe:
            httpGet:
              path: "/live"
              port: health
            timeoutSeconds: 5
            periodSeconds: 10
            failureThreshold: 6
          {{- if or (($.Values.resources).limits) (($.Values.resources).requests) }}
          resources:
            {{- if ($.Values.resources).limits }}
            limits: {{ toJson (($.Values.resources).limits) }}
            {{- end }}
            {{- if ($.Values.resources).requests }}
            requests: {{ toJson (($.Values.resources).requests) }}
            {{- end }}
          {{- end }}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: tmp
              mountPath: "/tmp"
      volumes:
        - name: tmp
          emptyDir: {}
      topologySpreadConstraints:
        - maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: pilotage
          topologyKey: kubernetes.io/hostname
          matchLabelKeys:
            - pod-template-hash
        - maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: pilotage
          topologyKey: topology.kubernetes.io/zone
          matchLabelKeys:
            - pod-template-hash
      {{- if $.Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson ($.Values.imagePullSecrets) }}
      {{- end }}
      {{- if $.Values.nodeSelector }}
      nodeSelector: {{ toJson ($.Values.nodeSelector) }}
      {{- end }}
      {{- if $.Values.tolerations }}
      tolerations: {{ toJson ($.Values.tolerations) }}
      {{- end }}
      {{- if $.Values.affinity }}
      affinity: {{ toJson ($.Values.affinity) }}
      {{- end }}
      {{- if $.Values.priorityClassName }}
      priorityClassName: {{ toJson ($.Values.priorityClassName) }}
      {{- end }}
