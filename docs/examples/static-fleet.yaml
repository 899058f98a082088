# Two running workers that were given static addresses and other settings by hand.
# Their template has none of those settings.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: shop, namespace: prod}
spec:
  controlPlaneEndpoint: {host: 203.0.113.5, port: 6443}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: workers, namespace: prod}
spec:
  clusterName: shop
  replicas: 2
  template:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: VSphereMachineTemplate
        name: workers
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: workers, namespace: prod}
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
  name: worker-0
  namespace: prod
  labels:
    cluster.x-k8s.io/cluster-name: shop
    cluster.x-k8s.io/deployment-name: workers
spec:
  providerID: vsphere://4217a0c2-5f0e-4b0c-9d61-0e2f6a1b7d00
  network:
    devices:
    - networkName: nodes
      ipAddrs: [192.0.2.20/24]
      gateway4: 192.0.2.1
      mtu: 1450
      nameservers: [192.0.2.53]
      searchDomains: [example.com]
      routes:
      - {to: 198.51.100.0/24, via: 192.0.2.2, metric: 100}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachine
metadata:
  name: worker-1
  namespace: prod
  labels:
    cluster.x-k8s.io/cluster-name: shop
    cluster.x-k8s.io/deployment-name: workers
spec:
  providerID: vsphere://4217a0c2-5f0e-4b0c-9d61-0e2f6a1b7d01
  network:
    devices:
    - networkName: nodes
      ipAddrs: [192.0.2.21/24]
      gateway4: 192.0.2.1
      mtu: 1450
      nameservers: [192.0.2.53]
      searchDomains: [example.com]
      routes:
      - {to: 198.51.100.0/24, via: 192.0.2.2, metric: 100}
