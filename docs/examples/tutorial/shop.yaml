# A new Cluster for the tutorial. It has no control-plane endpoint yet.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: shop, namespace: prod}
spec:
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: shop
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: VSphereCluster
    name: shop
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereCluster
metadata: {name: shop, namespace: prod}
spec:
  server: vcenter.example.com
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: shop, namespace: prod}
spec:
  replicas: 3
  version: v1.34.1
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: VSphereMachineTemplate
        name: shop-control-plane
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
            - name: address
              value: ${CONTROL_PLANE_ENDPOINT_IP}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata: {name: shop-control-plane, namespace: prod}
spec:
  template:
    spec:
      network:
        devices:
        - networkName: nodes
          nameservers: [192.0.2.53]
          addressesFromPools:
          - {apiGroup: ipam.cluster.x-k8s.io, kind: InClusterIPPool, name: nodes}
