apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: edge
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [172.20.0.0/16]
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: edge
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: VSphereCluster
    name: edge
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereCluster
metadata:
  name: edge
spec:
  server: ${VSPHERE_SERVER}
  controlPlaneEndpoint:
    host: ${CONTROL_PLANE_ENDPOINT_IP} # announced by kube-vip
    port: ${CONTROL_PLANE_ENDPOINT_PORT:=6443}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: edge
spec:
  replicas: 3
  version: v1.34.1
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: VSphereMachineTemplate
        name: edge-control-plane
  kubeadmConfigSpec:
    files:
    - path: /etc/kubernetes/manifests/kube-vip.yaml
      content: |
        apiVersion: v1
        kind: Pod
        metadata: {name: kube-vip, namespace: kube-system}
        spec:
          hostNetwork: true
          containers:
          - name: kube-vip
            image: kube-vip:v0.8.9
            args: [manager]
            env:
            - name: cp_enable
              value: "true"
            - name: port
              value: "6443"
            - name: vip_cidr
              value: "32"
            - name: address
              value: ${CONTROL_PLANE_ENDPOINT_IP}
