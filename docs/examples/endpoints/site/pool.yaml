apiVersion: ipam.cluster.x-k8s.io/v1alpha2
kind: InClusterIPPool
metadata:
  name: vips
spec:
  addresses: [192.0.2.240-192.0.2.250]
  prefix: 24
  gateway: 192.0.2.1
