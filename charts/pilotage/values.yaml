# Written by `./dev generate`. Change the source, not this file.

# The image of the operator and the pilot.
image:
  # HOST or HOST/PATH.
  registry: localhost
  # Its name there.
  repository: pilotage
  # Default: the version of Pilotage.
  tag: ''
  # Pins the image, as sha256:...
  digest: ''

# For the operator's pods and every database pod. Each namespace needs its own copy.
imagePullSecrets: []

# HOST/PATH, from which the stock database images are pulled.
databaseRegistry: ''

# The patch releases that new MySQL clusters start on, one for each series. Default: 8.4.13 and 9.7.4.
mysqlVersions: []

# Manage only these namespaces, with rights in no other. Default: all.
namespaces: []

# The operator's pods. One leads.
replicas: 2

# The format of the operator's log: json or text.
logFormat: json

# CPU and memory of each of the operator's pods.
resources:
  # The most that it may use.
  limits: {}
  # What is reserved for it.
  requests:
    cpu: 50m
    memory: 128Mi

# The nodes that the operator may run on.
nodeSelector: {}

# The taints that it tolerates.
tolerations: []

# Its pods' affinity. They spread over nodes and zones without one.
affinity: {}

# Its pods' PriorityClass.
priorityClassName: ''

# Annotations on its pods.
podAnnotations: {}

# Limits on incoming traffic.
networkPolicy:
  # Admit only scrapes to the operator's pods.
  operator: false
  # The namespaces whose database pods get a policy.
  databaseNamespaces: []
  # Who reaches the databases' client port, as `from` entries. Default: anyone.
  clients: []
  # Who reaches the metrics port. Default: anyone.
  scrapers: []
  # Members elsewhere, such as on other sites. They reach every port.
  peers: []

# Objects for Prometheus Operator and Grafana.
monitoring:
  # PodMonitors for the operator and the pilots.
  podMonitors: false
  # A PrometheusRule with the alerts.
  rules: false
  # A ConfigMap with the dashboard, for Grafana's sidecar.
  dashboard: false
  # Labels on these objects, by which Prometheus selects them.
  labels: {}
  # The URL of docs/runbooks.md, to which each alert links.
  runbooks: ''
