apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: classy
spec:
  topology:
    classRef: {name: vsphere}
    version: v1.34.1
    variables:
    - name: controlPlaneIpAddr
      value: ${CONTROL_PLANE_ENDPOINT_IP}
    - name: controlPlanePort
      value: 6443
    - name: kubeVipPodManifest
      value: |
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
