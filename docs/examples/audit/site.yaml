# A small site with three faults: db-0 has the address of edge-1, the endpoint lies in the pool's
# free space, and the pool is too small for the next rollout.
apiVersion: ipam.cluster.x-k8s.io/v1alpha2
kind: InClusterIPPool
metadata: {name: nodes, namespace: prod}
spec: {addresses: [192.0.2.10-192.0.2.13], prefix: 24, gateway: 192.0.2.1}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: edge, namespace: prod}
spec:
  controlPlaneEndpoint: {host: 192.0.2.12, port: 6443}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: workers, namespace: prod}
spec:
  clusterName: edge
  replicas: 2
  rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2}}}
  template:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: workers}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: workers, namespace: prod}
spec:
  template:
    spec:
      network:
        devices:
          - networkName: VM Network
            addressesFromPools: [{apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: edge-0
  namespace: prod
  labels: {cluster.x-k8s.io/cluster-name: edge, cluster.x-k8s.io/deployment-name: workers}
spec:
  clusterName: edge
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachine, name: edge-0}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachine
metadata: {name: edge-0, namespace: prod}
spec:
  network:
    devices:
      - networkName: VM Network
        addressesFromPools: [{apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}]
status:
  initialization: {provisioned: true}
  addresses: [{type: ExternalIP, address: 192.0.2.10}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereVM
metadata: {name: edge-0, namespace: prod}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  name: edge-0-0-0
  namespace: prod
  labels: {cluster.x-k8s.io/cluster-name: edge}
spec:
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
status:
  addressRef: {name: edge-0-0-0}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata: {name: edge-0-0-0, namespace: prod}
spec:
  address: 192.0.2.10
  prefix: 24
  gateway: 192.0.2.1
  claimRef: {name: edge-0-0-0}
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: edge-1
  namespace: prod
  labels: {cluster.x-k8s.io/cluster-name: edge, cluster.x-k8s.io/deployment-name: workers}
spec:
  clusterName: edge
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachine, name: edge-1}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachine
metadata: {name: edge-1, namespace: prod}
spec:
  network:
    devices:
      - networkName: VM Network
        addressesFromPools: [{apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}]
status:
  initialization: {provisioned: true}
  addresses: [{type: ExternalIP, address: 192.0.2.11}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereVM
metadata: {name: edge-1, namespace: prod}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  name: edge-1-0-0
  namespace: prod
  labels: {cluster.x-k8s.io/cluster-name: edge}
spec:
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
status:
  addressRef: {name: edge-1-0-0}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata: {name: edge-1-0-0, namespace: prod}
spec:
  address: 192.0.2.11
  prefix: 24
  gateway: 192.0.2.1
  claimRef: {name: edge-1-0-0}
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: db-0
  namespace: prod
  labels: {cluster.x-k8s.io/cluster-name: edge}
spec:
  clusterName: edge
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachine, name: db-0}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachine
metadata: {name: db-0, namespace: prod}
spec:
  network:
    devices:
      - networkName: VM Network
        ipAddrs: [192.0.2.11/24]
