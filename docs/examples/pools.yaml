# The pools that the steps in docs/migrations.md create for static-fleet.yaml.
apiVersion: ipam.cluster.x-k8s.io/v1alpha2
kind: InClusterIPPool
metadata: {name: nodes, namespace: prod}
spec:
  addresses: [192.0.2.10-192.0.2.60]
  excludedAddresses: [192.0.2.20-192.0.2.21, 192.0.2.53]
  prefix: 24
  gateway: 192.0.2.1
---
apiVersion: ipam.cluster.x-k8s.io/v1alpha2
kind: InClusterIPPool
metadata: {name: dmz, namespace: prod}
spec:
  addresses: [10.20.0.10-10.20.0.60]
  prefix: 24
  gateway: 10.20.0.1
