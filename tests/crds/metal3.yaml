# Metal3's IPAM, and the kinds that lead from its claims to a Machine. The CEL rules stand in for
# the upstream webhooks.
apiVersion: v1
kind: List
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: ippools.ipam.metal3.io}
  spec:
    group: ipam.metal3.io
    scope: Namespaced
    names: {kind: IPPool, plural: ippools}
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
              required: [namePrefix]
              properties:
                clusterName: {type: string}
                dnsServers: &strings {type: array, items: {type: string}}
                gateway: {type: string}
                namePrefix:
                  type: string
                  x-kubernetes-validations: &frozen [{rule: self == oldSelf, message: field is immutable}]
                preAllocations: &map {type: object, additionalProperties: {type: string}}
                prefix: &prefix {type: integer, maximum: 128}
                pools:
                  type: array
                  items:
                    type: object
                    properties:
                      dnsServers: *strings
                      end: {type: string}
                      gateway: {type: string}
                      prefix: *prefix
                      start: {type: string}
                      subnet: {type: string}
            status:
              type: object
              properties:
                indexes: *map
                lastUpdated: {type: string, format: date-time}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: ipclaims.ipam.metal3.io}
  spec:
    group: ipam.metal3.io
    scope: Namespaced
    names: {kind: IPClaim, plural: ipclaims}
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
              required: [pool]
              x-kubernetes-validations: *frozen
              properties:
                pool: &reference
                  type: object
                  properties:
                    apiVersion: {type: string}
                    kind: {type: string}
                    name: {type: string}
                    namespace: {type: string}
                    uid: {type: string}
            status:
              type: object
              properties:
                address: *reference
                errorMessage: {type: string}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: ipaddresses.ipam.metal3.io}
  spec:
    group: ipam.metal3.io
    scope: Namespaced
    names: {kind: IPAddress, plural: ipaddresses}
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
              required: [address, claim, pool]
              properties:
                address: {type: string, x-kubernetes-validations: *frozen}
                claim: {<<: *reference, x-kubernetes-validations: *frozen}
                dnsServers: *strings
                gateway: {type: string}
                pool: {<<: *reference, x-kubernetes-validations: *frozen}
                prefix: *prefix
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: metal3machines.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: Metal3Machine, plural: metal3machines}
    versions:
    - name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: metal3machinetemplates.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: Metal3MachineTemplate, plural: metal3machinetemplates}
    versions:
    - name: v1beta2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: metal3dataclaims.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: Metal3DataClaim, plural: metal3dataclaims}
    versions:
    - name: v1beta2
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
                template: &named
                  type: object
                  properties:
                    name: {type: string}
                    namespace: {type: string}
            status:
              type: object
              properties:
                errorMessage: {type: string}
                renderedData: *named
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: metal3datas.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: Metal3Data, plural: metal3datas}
    versions:
    - name: v1beta2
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
                claim: *named
                index: {type: integer}
                metaData: *named
                networkData: *named
                template: *named
            status:
              type: object
              properties:
                errorMessage: {type: string}
                ready: {type: boolean}
