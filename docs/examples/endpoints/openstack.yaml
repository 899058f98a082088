apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: stack
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [172.20.0.0/16]
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: stack
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: OpenStackCluster
    name: stack
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackCluster
metadata:
  name: stack
spec:
  identityRef: {name: cloud-config, cloudName: openstack}
  apiServerLoadBalancer:
    enabled: true
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: stack
spec:
  replicas: 3
  version: v1.34.1
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: OpenStackMachineTemplate
        name: stack-control-plane
  kubeadmConfigSpec:
    format: cloud-config
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: OpenStackMachineTemplate
metadata:
  name: stack-control-plane
spec:
  template:
    spec:
      flavor: m1.large
      image:
        filter: {name: ubuntu}
