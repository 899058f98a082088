# A small vSphere site, cut down to the fields that matter here.
# One Machine runs, and three are waiting for an IP address.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: edge, namespace: prod}
spec:
  controlPlaneEndpoint: {host: 192.0.2.5, port: 6443}
---
apiVersion: ipam.cluster.x-k8s.io/v1alpha2
kind: InClusterIPPool
metadata: {name: nodes, namespace: prod}
spec:
  addresses: [192.0.2.10-192.0.2.50]
  prefix: 24
  gateway: 192.0.2.1
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: edge-workers, namespace: prod}
spec:
  clusterName: edge
  replicas: 2
  template:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: VSphereMachineTemplate
        name: edge-workers
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: edge-workers, namespace: prod}
spec:
  template:
    spec:
      network:
        devices:
        - networkName: nodes
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachine
metadata:
  name: edge-control-0
  namespace: prod
  labels: {cluster.x-k8s.io/cluster-name: edge}
spec:
  providerID: vsphere://4217a0c2-5f0e-4b0c-9d61-0e2f6a1b7c33
  network:
    devices:
    - networkName: nodes
      ipAddrs: [192.0.2.6/24]
      gateway4: 192.0.2.1
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachine
metadata:
  name: edge-router-0
  namespace: prod
  labels: {cluster.x-k8s.io/cluster-name: edge}
spec:
  network:
    devices:
    - networkName: nodes
      dhcp4: true
    - networkName: trunk # for Multus
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachine
metadata:
  name: edge-worker-0
  namespace: prod
  labels: {cluster.x-k8s.io/cluster-name: edge}
spec:
  network:
    devices:
    - networkName: nodes
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachine
metadata:
  name: edge-worker-1
  namespace: prod
  labels: {cluster.x-k8s.io/cluster-name: edge}
spec:
  network:
    devices:
    - networkName: nodes
