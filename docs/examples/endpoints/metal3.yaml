apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: rack
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [172.20.0.0/16]
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: rack
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: Metal3Cluster
    name: rack
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3Cluster
metadata:
  name: rack
spec:
  controlPlaneEndpoint:
    host: 198.51.100.249
    port: 6443
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: rack
spec:
  replicas: 3
  version: v1.34.1
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: Metal3MachineTemplate
        name: rack-control-plane
  kubeadmConfigSpec:
    postKubeadmCommands:
    - curl -k https://198.51.100.249:6443/healthz
    files:
    - path: /etc/keepalived/keepalived.conf
      content: |
        vrrp_instance api {
            interface eth0
            virtual_router_id 1
            virtual_ipaddress {
                198.51.100.249/24
            }
        }
