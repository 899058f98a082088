apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: stack
spec:
  controlPlaneEndpoint: {host: 192.0.2.80, port: 6443}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: stack-a
  labels:
    cluster.x-k8s.io/control-plane: ""
spec:
  clusterName: stack
status:
  addresses:
  - {type: InternalIP, address: 10.6.0.11}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: stack-b
  labels:
    cluster.x-k8s.io/control-plane: ""
spec:
  clusterName: stack
status:
  addresses:
  - {type: InternalIP, address: 10.6.0.12}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: stack-c
  labels:
    cluster.x-k8s.io/control-plane: ""
spec:
  clusterName: stack
status:
  addresses:
  - {type: InternalIP, address: 10.6.0.13}
