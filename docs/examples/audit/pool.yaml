apiVersion: ipam.cluster.x-k8s.io/v1alpha2
kind: InClusterIPPool
metadata: {name: nodes, namespace: prod}
spec: {addresses: [192.0.2.10-192.0.2.60], prefix: 24, gateway: 192.0.2.1}
