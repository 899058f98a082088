# What release 1dd487b wrote in tests/cli/compatibility.rs, less UIDs and server-side metadata.
kind: Namespace
metadata:
  name: site-0001
  annotations: {kubectl-netplan/vlans: 3900-3909}
---
kind: Cluster
metadata:
  name: metal-named
  annotations: {kubectl-netplan/endpoint-address: 203.0.113.13}
spec:
  controlPlaneEndpoint: {host: metal.example.com, port: 6443}
---
kind: Cluster
metadata: {name: metal-vip}
spec:
  controlPlaneEndpoint: {host: 203.0.113.12, port: 6443}
---
kind: Cluster
metadata:
  name: nodes-named
  annotations: {kubectl-netplan/endpoint-address: 198.51.100.13}
spec:
  controlPlaneEndpoint: {host: nodes.example.com, port: 6443}
---
kind: Cluster
metadata: {name: nodes-vip}
spec:
  controlPlaneEndpoint: {host: 198.51.100.12, port: 6443}
---
kind: VSphereCluster
metadata: {name: metal-named}
spec:
  controlPlaneEndpoint: {host: metal.example.com, port: 6443}
---
kind: VSphereCluster
metadata: {name: metal-vip}
spec:
  controlPlaneEndpoint: {host: 203.0.113.12, port: 6443}
---
kind: VSphereCluster
metadata: {name: nodes-named}
spec:
  controlPlaneEndpoint: {host: nodes.example.com, port: 6443}
---
kind: VSphereCluster
metadata: {name: nodes-vip}
spec:
  controlPlaneEndpoint: {host: 198.51.100.12, port: 6443}
---
kind: VSphereMachine
metadata: {name: metal-nic}
spec:
  network:
    devices:
    - addressesFromPools:
      - {apiGroup: ipam.metal3.io, kind: IPPool, name: metal}
      networkName: VM Network
---
kind: VSphereMachine
metadata: {name: metal-static}
spec:
  network:
    devices:
    - gateway4: 203.0.113.1
      ipAddrs: [203.0.113.11/24]
      networkName: VM Network
---
kind: VSphereMachine
metadata: {name: nodes-nic}
spec:
  network:
    devices:
    - addressesFromPools:
      - {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
      networkName: VM Network
---
kind: VSphereMachine
metadata: {name: nodes-static}
spec:
  network:
    devices:
    - gateway4: 198.51.100.1
      ipAddrs: [198.51.100.11/24]
      networkName: VM Network
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: workers-4c54c8ef
  ownerReferences:
  - {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: edge}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan, cluster.x-k8s.io/cluster-name: edge}
spec:
  template:
    spec:
      datacenter: dc
      network:
        devices:
        - addressesFromPools:
          - {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
          networkName: VM Network
      server: vcenter.invalid
      template: linux
---
kind: MachineDeployment
metadata: {name: workers}
spec:
  template:
    spec:
      infrastructureRef: {name: workers-4c54c8ef}
---
apiVersion: metal3.io/v1alpha1
kind: HostNetworkAttachment
metadata:
  name: trunk-71af45f1-mtu-9000
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  allowedVLANs: [3901-3903]
  mode: trunk
  mtu: 9000
  nativeVLAN: 3900
---
apiVersion: metal3.io/v1alpha1
kind: HostNetworkAttachment
metadata:
  name: vlan-3900
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec: {mode: access, nativeVLAN: 3900}
---
kind: BareMetalHost
metadata:
  name: h1
  annotations: {kubectl-netplan/prepared-after: never-provisioned, kubectl-netplan/wiring: '{"02:00:00:01:01:04":{"switch":"02:00:00:01:00:00","port":"Eth1/4"}}'}
spec:
  networkInterfaces:
  - hostNetworkAttachment: {name: vlan-3900}
    name: eno2
  - hostNetworkAttachment: {name: trunk-71af45f1-mtu-9000}
    name: eno3
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  annotations: {ipAddress: 203.0.113.13, kubectl-netplan/consumer: Cluster/metal-named, kubectl-netplan/keep: 'true', kubectl-netplan/purpose: endpoint,
    kubectl-netplan/state: committed}
  name: metal-named-endpoint
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  poolRef: {apiGroup: ipam.metal3.io, kind: IPPool, name: metal}
status:
  addressRef: {name: metal-203-0-113-13}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  annotations: {ipAddress: 203.0.113.30, kubectl-netplan/consumer: VSphereMachine/metal-nic, kubectl-netplan/nic: '0', kubectl-netplan/purpose: nic,
    kubectl-netplan/state: committed}
  name: metal-nic-0-0
  ownerReferences:
  - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachine, name: metal-nic}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan, cluster.x-k8s.io/cluster-name: edge}
spec:
  poolRef: {apiGroup: ipam.metal3.io, kind: IPPool, name: metal}
status:
  addressRef: {name: metal-203-0-113-30}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  annotations: {ipAddress: 203.0.113.14, kubectl-netplan/purpose: reservation, kubectl-netplan/reason: NFS, kubectl-netplan/state: committed}
  name: metal-reserved-97a84cd5
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  poolRef: {apiGroup: ipam.metal3.io, kind: IPPool, name: metal}
status:
  addressRef: {name: metal-203-0-113-14}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  annotations: {ipAddress: 203.0.113.29, kubectl-netplan/purpose: reservation, kubectl-netplan/reason: ingress, kubectl-netplan/state: committed}
  name: metal-reserved-cf565f41
  ownerReferences:
  - {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: edge}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan, cluster.x-k8s.io/cluster-name: edge}
spec:
  poolRef: {apiGroup: ipam.metal3.io, kind: IPPool, name: metal}
status:
  addressRef: {name: metal-203-0-113-29}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  annotations: {ipAddress: 203.0.113.11, kubectl-netplan/consumer: VSphereMachine/metal-static, kubectl-netplan/nic: '0',
    kubectl-netplan/purpose: static, kubectl-netplan/state: committed}
  name: metal-static-nic0
  ownerReferences:
  - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachine, name: metal-static}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan, cluster.x-k8s.io/cluster-name: edge}
spec:
  poolRef: {apiGroup: ipam.metal3.io, kind: IPPool, name: metal}
status:
  addressRef: {name: metal-203-0-113-11}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  annotations: {ipAddress: 203.0.113.12, kubectl-netplan/consumer: Cluster/metal-vip, kubectl-netplan/purpose: endpoint,
    kubectl-netplan/state: committed}
  name: metal-vip-endpoint
  ownerReferences:
  - {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: metal-vip}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan, cluster.x-k8s.io/cluster-name: metal-vip}
spec:
  poolRef: {apiGroup: ipam.metal3.io, kind: IPPool, name: metal}
status:
  addressRef: {name: metal-203-0-113-12}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  annotations: {kubectl-netplan/consumer: Cluster/nodes-named, kubectl-netplan/keep: 'true', kubectl-netplan/purpose: endpoint}
  name: nodes-named-endpoint
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
status:
  addressRef: {name: nodes-named-endpoint}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  annotations: {kubectl-netplan/consumer: VSphereMachine/nodes-nic, kubectl-netplan/nic: '0', kubectl-netplan/purpose: nic}
  name: nodes-nic-0-0
  ownerReferences:
  - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachine, name: nodes-nic}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan, cluster.x-k8s.io/cluster-name: edge}
spec:
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
status:
  addressRef: {name: nodes-nic-0-0}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  annotations: {kubectl-netplan/purpose: reservation, kubectl-netplan/reason: NFS}
  name: nodes-reserved-a9f16905
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
status:
  addressRef: {name: nodes-reserved-a9f16905}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  annotations: {kubectl-netplan/purpose: reservation, kubectl-netplan/reason: ingress}
  name: nodes-reserved-e3781d69
  ownerReferences:
  - {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: edge}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan, cluster.x-k8s.io/cluster-name: edge}
spec:
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
status:
  addressRef: {name: nodes-reserved-e3781d69}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  annotations: {kubectl-netplan/consumer: VSphereMachine/nodes-static, kubectl-netplan/nic: '0', kubectl-netplan/purpose: static}
  name: nodes-static-nic0
  ownerReferences:
  - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachine, name: nodes-static}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan, cluster.x-k8s.io/cluster-name: edge}
spec:
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
status:
  addressRef: {name: nodes-static-nic0}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  annotations: {kubectl-netplan/consumer: Cluster/nodes-vip, kubectl-netplan/purpose: endpoint}
  name: nodes-vip-endpoint
  ownerReferences:
  - {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: nodes-vip}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan, cluster.x-k8s.io/cluster-name: nodes-vip}
spec:
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
status:
  addressRef: {name: nodes-vip-endpoint}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  annotations: {kubectl-netplan/consumer: IPAddressClaim/waiting, kubectl-netplan/purpose: handover}
  name: waiting-handover
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: waiting}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
status:
  addressRef: {name: waiting-handover}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/consumer: VSphereMachine/metal-static, kubectl-netplan/nic: '0', kubectl-netplan/purpose: static}
  name: metal-203-0-113-11
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: metal-static-nic0}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 203.0.113.11
  claimRef: {name: metal-static-nic0}
  gateway: 203.0.113.1
  poolRef: {apiGroup: ipam.metal3.io, kind: IPPool, name: metal}
  prefix: 24
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/consumer: Cluster/metal-vip, kubectl-netplan/purpose: endpoint}
  name: metal-203-0-113-12
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: metal-vip-endpoint}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 203.0.113.12
  claimRef: {name: metal-vip-endpoint}
  gateway: 203.0.113.1
  poolRef: {apiGroup: ipam.metal3.io, kind: IPPool, name: metal}
  prefix: 24
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/consumer: Cluster/metal-named, kubectl-netplan/keep: 'true', kubectl-netplan/purpose: endpoint}
  name: metal-203-0-113-13
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: metal-named-endpoint}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 203.0.113.13
  claimRef: {name: metal-named-endpoint}
  gateway: 203.0.113.1
  poolRef: {apiGroup: ipam.metal3.io, kind: IPPool, name: metal}
  prefix: 24
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/purpose: reservation, kubectl-netplan/reason: NFS}
  name: metal-203-0-113-14
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: metal-reserved-97a84cd5}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 203.0.113.14
  claimRef: {name: metal-reserved-97a84cd5}
  gateway: 203.0.113.1
  poolRef: {apiGroup: ipam.metal3.io, kind: IPPool, name: metal}
  prefix: 24
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/purpose: reservation, kubectl-netplan/reason: ingress}
  name: metal-203-0-113-29
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: metal-reserved-cf565f41}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 203.0.113.29
  claimRef: {name: metal-reserved-cf565f41}
  gateway: 203.0.113.1
  poolRef: {apiGroup: ipam.metal3.io, kind: IPPool, name: metal}
  prefix: 24
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/consumer: VSphereMachine/metal-nic, kubectl-netplan/nic: '0', kubectl-netplan/purpose: nic}
  name: metal-203-0-113-30
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: metal-nic-0-0}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 203.0.113.30
  claimRef: {name: metal-nic-0-0}
  gateway: 203.0.113.1
  poolRef: {apiGroup: ipam.metal3.io, kind: IPPool, name: metal}
  prefix: 24
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/consumer: Cluster/nodes-named, kubectl-netplan/keep: 'true', kubectl-netplan/purpose: endpoint,
    kubectl-netplan/state: committed}
  name: nodes-named-endpoint
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 198.51.100.13
  claimRef: {name: nodes-named-endpoint}
  gateway: 198.51.100.1
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
  prefix: 24
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/consumer: VSphereMachine/nodes-nic, kubectl-netplan/nic: '0', kubectl-netplan/purpose: nic,
    kubectl-netplan/state: committed}
  name: nodes-nic-0-0
  ownerReferences:
  - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachine, name: nodes-nic}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 198.51.100.30
  claimRef: {name: nodes-nic-0-0}
  gateway: 198.51.100.1
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
  prefix: 24
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/purpose: reservation, kubectl-netplan/reason: half, kubectl-netplan/state: tentative}
  name: nodes-reserved-5329b262
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 198.51.100.27
  claimRef: {name: nodes-reserved-5329b262}
  gateway: 198.51.100.1
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
  prefix: 24
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/purpose: reservation, kubectl-netplan/reason: NFS, kubectl-netplan/state: committed}
  name: nodes-reserved-a9f16905
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 198.51.100.14
  claimRef: {name: nodes-reserved-a9f16905}
  gateway: 198.51.100.1
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
  prefix: 24
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/purpose: reservation, kubectl-netplan/reason: ingress, kubectl-netplan/state: committed}
  name: nodes-reserved-e3781d69
  ownerReferences:
  - {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: edge}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 198.51.100.29
  claimRef: {name: nodes-reserved-e3781d69}
  gateway: 198.51.100.1
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
  prefix: 24
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/consumer: VSphereMachine/nodes-static, kubectl-netplan/nic: '0', kubectl-netplan/purpose: static,
    kubectl-netplan/state: committed}
  name: nodes-static-nic0
  ownerReferences:
  - {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: VSphereMachine, name: nodes-static}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 198.51.100.11
  claimRef: {name: nodes-static-nic0}
  gateway: 198.51.100.1
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
  prefix: 24
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/consumer: Cluster/nodes-vip, kubectl-netplan/purpose: endpoint, kubectl-netplan/state: committed}
  name: nodes-vip-endpoint
  ownerReferences:
  - {apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, name: nodes-vip}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 198.51.100.12
  claimRef: {name: nodes-vip-endpoint}
  gateway: 198.51.100.1
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
  prefix: 24
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/consumer: IPAddressClaim/waiting, kubectl-netplan/purpose: handover, kubectl-netplan/state: committed}
  name: waiting-handover
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: waiting}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 198.51.100.28
  claimRef: {name: waiting-handover}
  gateway: 198.51.100.1
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
  prefix: 24
---
apiVersion: ipam.metal3.io/v1alpha1
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/twin-of: ipam.cluster.x-k8s.io/IPAddressClaim/metal-static-nic0}
  name: metal-203-0-113-11
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: metal-static-nic0}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 203.0.113.11
  claim: {name: metal-static-nic0-twin, namespace: site-0001}
  gateway: 203.0.113.1
  pool: {name: metal, namespace: site-0001}
  prefix: 24
---
apiVersion: ipam.metal3.io/v1alpha1
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/twin-of: ipam.cluster.x-k8s.io/IPAddressClaim/metal-vip-endpoint}
  name: metal-203-0-113-12
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: metal-vip-endpoint}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 203.0.113.12
  claim: {name: metal-vip-endpoint-twin, namespace: site-0001}
  gateway: 203.0.113.1
  pool: {name: metal, namespace: site-0001}
  prefix: 24
---
apiVersion: ipam.metal3.io/v1alpha1
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/twin-of: ipam.cluster.x-k8s.io/IPAddressClaim/metal-named-endpoint}
  name: metal-203-0-113-13
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: metal-named-endpoint}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 203.0.113.13
  claim: {name: metal-named-endpoint-twin, namespace: site-0001}
  gateway: 203.0.113.1
  pool: {name: metal, namespace: site-0001}
  prefix: 24
---
apiVersion: ipam.metal3.io/v1alpha1
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/twin-of: ipam.cluster.x-k8s.io/IPAddressClaim/metal-reserved-97a84cd5}
  name: metal-203-0-113-14
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: metal-reserved-97a84cd5}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 203.0.113.14
  claim: {name: metal-reserved-97a84cd5-twin, namespace: site-0001}
  gateway: 203.0.113.1
  pool: {name: metal, namespace: site-0001}
  prefix: 24
---
apiVersion: ipam.metal3.io/v1alpha1
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/twin-of: ipam.cluster.x-k8s.io/IPAddressClaim/metal-reserved-cf565f41}
  name: metal-203-0-113-29
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: metal-reserved-cf565f41}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 203.0.113.29
  claim: {name: metal-reserved-cf565f41-twin, namespace: site-0001}
  gateway: 203.0.113.1
  pool: {name: metal, namespace: site-0001}
  prefix: 24
---
apiVersion: ipam.metal3.io/v1alpha1
kind: IPAddress
metadata:
  annotations: {kubectl-netplan/twin-of: ipam.cluster.x-k8s.io/IPAddressClaim/metal-nic-0-0}
  name: metal-203-0-113-30
  ownerReferences:
  - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: metal-nic-0-0}
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
spec:
  address: 203.0.113.30
  claim: {name: metal-nic-0-0-twin, namespace: site-0001}
  gateway: 203.0.113.1
  pool: {name: metal, namespace: site-0001}
  prefix: 24
