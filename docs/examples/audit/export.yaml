# An export of one namespace. The reservation for an NFS server has no owner, so `clusterctl move`
# would leave it behind.
apiVersion: ipam.cluster.x-k8s.io/v1alpha2
kind: InClusterIPPool
metadata: {name: nodes, namespace: prod, uid: 7d1c0a52-0001-4000-8000-000000000001}
spec: {addresses: [192.0.2.10-192.0.2.60], prefix: 24, gateway: 192.0.2.1}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: edge, namespace: prod, uid: 7d1c0a52-0001-4000-8000-000000000002}
spec:
  controlPlaneEndpoint: {host: 192.0.2.5, port: 6443}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddressClaim
metadata:
  name: nfs
  namespace: prod
  uid: 7d1c0a52-0001-4000-8000-000000000003
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
  annotations: {kubectl-netplan/purpose: reservation, kubectl-netplan/reason: NFS}
  finalizers: [ipam.cluster.x-k8s.io/ReleaseAddress]
spec:
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
status:
  addressRef: {name: nfs}
---
apiVersion: ipam.cluster.x-k8s.io/v1beta2
kind: IPAddress
metadata:
  name: nfs
  namespace: prod
  uid: 7d1c0a52-0001-4000-8000-000000000004
  creationTimestamp: "2026-01-05T09:00:00Z"
  labels: {app.kubernetes.io/managed-by: kubectl-netplan}
  annotations: {kubectl-netplan/purpose: reservation, kubectl-netplan/reason: NFS}
  ownerReferences:
    - {apiVersion: ipam.cluster.x-k8s.io/v1beta2, kind: IPAddressClaim, name: nfs, uid: 7d1c0a52-0001-4000-8000-000000000003, controller: true}
    - {apiVersion: ipam.cluster.x-k8s.io/v1alpha2, kind: InClusterIPPool, name: nodes, uid: 7d1c0a52-0001-4000-8000-000000000001}
spec:
  address: 192.0.2.50
  prefix: 24
  gateway: 192.0.2.1
  claimRef: {name: nfs}
  poolRef: {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
