# IronCore's network-operator. What the plugin writes has a schema; what it only reads is open.
apiVersion: v1
kind: List
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: devices.networking.metal.ironcore.dev}
  spec:
    group: networking.metal.ironcore.dev
    scope: Namespaced
    names: {kind: Device, plural: devices}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: interfaces.networking.metal.ironcore.dev}
  spec:
    group: networking.metal.ironcore.dev
    scope: Namespaced
    names: {kind: Interface, plural: interfaces}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                adminState: {type: string, enum: [Up, Down], default: Up}
                mtu: {type: integer, minimum: 576, maximum: 9216}
                switchport:
                  type: object
                  required: [mode]
                  x-kubernetes-validations:
                  - {rule: "has(self.accessVlan) == (self.mode == 'Access')", message: only an access port has accessVlan}
                  properties:
                    mode: {type: string, enum: [Access, Trunk]}
                    accessVlan: &vlan {type: integer, minimum: 1, maximum: 4094}
                    nativeVlan: *vlan
                    allowedVlans: {type: array, minItems: 1, items: {x-kubernetes-int-or-string: true}}
                    allowedVlansMode: {type: string, enum: [Exact, Unmanaged], default: Exact}
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: vlans.networking.metal.ironcore.dev}
  spec:
    group: networking.metal.ironcore.dev
    scope: Namespaced
    names: {kind: VLAN, plural: vlans}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [deviceRef, id]
              properties:
                deviceRef: &reference {type: object, required: [name], properties: {name: {type: string, maxLength: 63}}}
                id: *vlan
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: evpninstances.networking.metal.ironcore.dev}
  spec:
    group: networking.metal.ironcore.dev
    scope: Namespaced
    names: {kind: EVPNInstance, plural: evpninstances}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [deviceRef, type, vni]
              properties:
                deviceRef: *reference
                type: {type: string, enum: [Bridged, Routed]}
                vni: {type: integer, minimum: 1, maximum: 16777214}
                vlanRef: *reference
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: vpcdomains.nx.cisco.networking.metal.ironcore.dev}
  spec:
    group: nx.cisco.networking.metal.ironcore.dev
    scope: Namespaced
    names: {kind: VPCDomain, plural: vpcdomains}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: interfaceconfigs.nx.cisco.networking.metal.ironcore.dev}
  spec:
    group: nx.cisco.networking.metal.ironcore.dev
    scope: Namespaced
    names: {kind: InterfaceConfig, plural: interfaceconfigs}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: ethernetsegments.networking.metal.ironcore.dev}
  spec:
    group: networking.metal.ironcore.dev
    scope: Namespaced
    names: {kind: EthernetSegment, plural: ethernetsegments}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: *open
