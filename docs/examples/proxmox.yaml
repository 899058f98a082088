# A Proxmox cluster whose workers have a second NIC, and a pool for that NIC.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: edge, namespace: prod}
spec:
  controlPlaneEndpoint: {host: 192.0.2.5, port: 6443}
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: ProxmoxCluster
    name: edge
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxCluster
metadata: {name: edge, namespace: prod}
spec:
  controlPlaneEndpoint: {host: 192.0.2.5, port: 6443}
  dnsServers: [192.0.2.53]
  ipv4Config:
    addresses:
    - 192.0.2.10-192.0.2.30
    prefix: 24
    gateway: 192.0.2.1
---
apiVersion: ipam.cluster.x-k8s.io/v1alpha2
kind: InClusterIPPool
metadata: {name: storage, namespace: prod}
spec:
  addresses: [198.51.100.5-198.51.100.50]
  prefix: 24
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: workers, namespace: prod}
spec:
  clusterName: edge
  replicas: 2
  template:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: ProxmoxMachineTemplate
        name: workers
---
apiVersion: infrastructure.cluster.x-k8s.io/v1alpha2
kind: ProxmoxMachineTemplate
metadata: {name: workers, namespace: prod}
spec:
  template:
    spec:
      network:
        networkDevices:
        - name: net0
          bridge: vmbr0
        - name: net1
          bridge: vmbr1
