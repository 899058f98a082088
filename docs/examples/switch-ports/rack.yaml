# A tenant with two inspected hosts on one switch, as `kubectl get -o yaml` gives them.
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  annotations:
    kubectl-netplan/vlans: 100-199,300
---
apiVersion: metal3.io/v1alpha1
kind: HostNetworkAttachment
metadata: {name: nodes, namespace: team-a}
spec: {mode: trunk, nativeVLAN: 100, allowedVLANs: [110-112]}
---
apiVersion: metal3.io/v1alpha1
kind: HardwareData
metadata: {name: r1-01, namespace: team-a}
spec:
  hardware:
    nics:
    - name: eno1
      mac: "00:00:5e:00:53:11"
      lldp: {switchID: "00:00:5e:00:53:ff", switchSystemName: tor-1, portID: Eth1/1}
    - name: eno2
      mac: "00:00:5e:00:53:12"
      lldp: {switchID: "00:00:5e:00:53:ff", switchSystemName: tor-1, portID: Eth1/2}
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: r1-01
  namespace: team-a
  labels: {rack: r1}
spec:
  online: true
  bootMACAddress: "00:00:5e:00:53:11"
  networkInterfaces:
  - name: eno2
    hostNetworkAttachment:
      name: nodes
status:
  provisioning: {state: available}
  appliedNetworkAttachmentConfigs:
  - name: eno2
    switchPortConfig: {mode: trunk, nativeVLAN: 100, allowedVLANs: [110, 111, 112]}
---
apiVersion: metal3.io/v1alpha1
kind: HardwareData
metadata: {name: r1-02, namespace: team-a}
spec:
  hardware:
    nics:
    - name: eno1
      mac: "00:00:5e:00:53:21"
      lldp: {switchID: "00:00:5e:00:53:ff", switchSystemName: tor-1, portID: Eth2/1}
    - name: eno2
      mac: "00:00:5e:00:53:22"
      lldp: {switchID: "00:00:5e:00:53:ff", switchSystemName: tor-1, portID: Eth2/2}
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: r1-02
  namespace: team-a
  labels: {rack: r1}
spec:
  online: true
  bootMACAddress: "00:00:5e:00:53:21"
status:
  provisioning: {state: available}
