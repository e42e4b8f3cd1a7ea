# Three workers, since the tests expect a node for each member.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
networking:
  serviceSubnet: 10.96.0.0/16 # Also in ./route.
nodes:
  - role: control-plane
  - role: worker
  - role: worker
  - role: worker
