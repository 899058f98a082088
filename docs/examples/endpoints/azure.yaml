apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: hub
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [172.20.0.0/16]
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: hub
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: AzureCluster
    name: hub
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureCluster
metadata:
  name: hub
spec:
  location: westeurope
  resourceGroup: hub
  networkSpec:
    subnets:
    - name: control-plane
      role: control-plane
      cidrBlocks: [10.0.0.0/24]
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: hub
spec:
  replicas: 3
  version: v1.34.1
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: AzureMachineTemplate
        name: hub-control-plane
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer:
        extraArgs:
        - name: profiling
          value: "false"
