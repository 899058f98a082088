# The Proxmox provider. A v1alpha2 NIC is spelt out, so that strict validation catches a wrong field.
apiVersion: v1
kind: List
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: proxmoxclusters.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: ProxmoxCluster, plural: proxmoxclusters}
    versions:
    - &stored
      name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
    - &earlier {<<: *stored, name: v1alpha1, storage: false}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: proxmoxmachines.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: ProxmoxMachine, plural: proxmoxmachines}
    versions:
    - <<: *stored
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: *open
            spec:
              <<: *open
              properties:
                network:
                  type: object
                  properties:
                    zone: &text {type: string}
                    networkDevices:
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: *text
                          bridge: *text
                          defaultIPv4: {type: boolean}
                          defaultIPv6: {type: boolean}
                          dnsServers: {type: array, items: *text}
                          mtu: {type: integer, minimum: 1, maximum: 65520}
                          routes: {type: array, items: *open}
                          ipPoolRef:
                            type: array
                            items:
                              type: object
                              required: [apiGroup, kind, name]
                              properties:
                                apiGroup: *text
                                kind: {type: string, enum: [InClusterIPPool, GlobalInClusterIPPool]}
                                name: *text
    - *earlier
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: proxmoxmachinetemplates.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: ProxmoxMachineTemplate, plural: proxmoxmachinetemplates}
    versions: [*stored, *earlier]
