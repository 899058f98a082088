# One IronCore switch, and an available host whose second NIC is cabled to it.
apiVersion: v1
kind: Namespace
metadata: {name: team-a}
---
apiVersion: networking.metal.ironcore.dev/v1alpha1
kind: Device
metadata:
  name: leaf-1
  namespace: fabric
  annotations:
    kubectl-netplan/idle-vlan: "999"
status: {phase: Running, hostname: leaf-1}
---
apiVersion: networking.metal.ironcore.dev/v1alpha1
kind: Interface
metadata: {name: leaf-1-eth1-7, namespace: fabric, generation: 1}
spec:
  deviceRef: {name: leaf-1}
  name: Ethernet1/7
  type: Physical
  adminState: Up
  switchport:
    mode: Access
    accessVlan: 100
status:
  conditions:
  - {type: Configured, status: "True", observedGeneration: 1}
  - {type: Operational, status: "True", observedGeneration: 1}
---
apiVersion: metal3.io/v1alpha1
kind: HardwareData
metadata: {name: r1-07, namespace: team-a}
spec:
  hardware:
    nics:
    - name: eno2
      mac: "00:00:5e:00:53:72"
      lldp: {switchID: "00:00:5e:00:53:ff", switchSystemName: leaf-1, portID: Eth1/7}
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {name: r1-07, namespace: team-a}
spec:
  online: true
  bootMACAddress: "00:00:5e:00:53:71"
status:
  provisioning: {state: available}
