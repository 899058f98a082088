# Hosts, and both switch-port APIs. What the plugin writes has a schema; what it only reads is open.
apiVersion: v1
kind: List
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: baremetalhosts.metal3.io}
  spec:
    group: metal3.io
    scope: Namespaced
    names: {kind: BareMetalHost, plural: baremetalhosts}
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
              properties:
                bootMACAddress: &mac {type: string, pattern: '^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$'}
                consumerRef: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
                image: *open
                online: {type: boolean}
                networkInterfaces:
                  type: array
                  items:
                    type: object
                    required: [hostNetworkAttachment]
                    properties:
                      name: {type: string, pattern: '^[a-zA-Z0-9._-]+$'}
                      macAddress: *mac
                      hostNetworkAttachment:
                        type: object
                        required: [name]
                        properties: {name: {type: string}, namespace: {type: string}}
                      switchPort:
                        type: object
                        required: [switchID, portID]
                        properties: {switchID: *mac, portID: {type: string}}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                appliedNetworkAttachmentConfigs: {type: array, items: *open}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: hardwaredata.metal3.io}
  spec:
    group: metal3.io
    scope: Namespaced
    names: {kind: HardwareData, plural: hardwaredata}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: baremetalswitches.metal3.io}
  spec:
    group: metal3.io
    scope: Namespaced
    names: {kind: BareMetalSwitch, plural: baremetalswitches}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: *open
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: hostnetworkattachments.metal3.io}
  spec:
    group: metal3.io
    scope: Namespaced
    names: {kind: HostNetworkAttachment, plural: hostnetworkattachments}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [mode, nativeVLAN]
              properties:
                mode: {type: string, enum: [access, trunk, hybrid], default: access}
                nativeVLAN: {type: integer, minimum: 1, maximum: 4094}
                allowedVLANs: {type: array, items: {type: string, pattern: '^\d+(-\d+)?$'}}
                mtu: {type: integer, minimum: 68, maximum: 9216}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: switches.metal3.io}
  spec:
    group: metal3.io
    scope: Namespaced
    names: {kind: Switch, plural: switches}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: *open
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: switchports.metal3.io}
  spec:
    group: metal3.io
    scope: Namespaced
    names: {kind: SwitchPort, plural: switchports}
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
              properties:
                configuration:
                  type: object
                  required: [name]
                  properties: {name: {type: string}, namespace: {type: string, default: default}}
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: switchportconfigurations.metal3.io}
  spec:
    group: metal3.io
    scope: Namespaced
    names: {kind: SwitchPortConfiguration, plural: switchportconfigurations}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                untaggedVLAN: {type: integer}
                taggedVLANRange: {type: string, pattern: '[0-9]'}
                disable: {type: boolean}
                acls: {type: array, items: *open}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: switchresources.metal3.io}
  spec:
    group: metal3.io
    scope: Namespaced
    names: {kind: SwitchResource, plural: switchresources}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: *open
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: switchresourcelimits.metal3.io}
  spec:
    group: metal3.io
    scope: Namespaced
    names: {kind: SwitchResourceLimit, plural: switchresourcelimits}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: *open
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: metal3datatemplates.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: Metal3DataTemplate, plural: metal3datatemplates}
    versions:
    - name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: *open
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: ansibleswitches.metal3.io}
  spec:
    group: metal3.io
    scope: Namespaced
    names: {kind: AnsibleSwitch, plural: ansibleswitches}
    versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
