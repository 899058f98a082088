# A bare-metal MachineDeployment that uses DHCP, an IPPool, and two available hosts.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: rack, namespace: prod}
spec:
  controlPlaneEndpoint: {host: 192.0.2.5, port: 6443}
---
apiVersion: ipam.metal3.io/v1alpha1
kind: IPPool
metadata: {name: nodes, namespace: prod}
spec:
  clusterName: rack
  namePrefix: nodes
  pools:
  - {start: 192.0.2.40, end: 192.0.2.49}
  prefix: 24
  gateway: 192.0.2.1
  dnsServers: [192.0.2.53]
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {name: r1-07, namespace: prod}
spec: {online: true}
status:
  provisioning: {state: available}
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {name: r1-08, namespace: prod}
spec: {online: true}
status:
  provisioning: {state: available}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: workers, namespace: prod}
spec:
  clusterName: rack
  replicas: 1
  template:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: Metal3MachineTemplate
        name: workers
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3MachineTemplate
metadata: {name: workers, namespace: prod}
spec:
  template:
    spec:
      dataTemplate: {name: workers, namespace: prod}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: Metal3DataTemplate
metadata: {name: workers, namespace: prod}
spec:
  clusterName: rack
  networkData:
    links:
      ethernets:
      - id: eno1
        type: phy
        macAddress: {fromHostInterface: eno1}
    networks:
      ipv4DHCP:
      - {id: nodes, link: eno1}
