# Cluster API's IPAM contract, the in-cluster pools, and a pool of a provider that keeps its own
# records. The CEL rules stand in for the upstream webhooks.
apiVersion: v1
kind: List
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: ipaddressclaims.ipam.cluster.x-k8s.io}
  spec:
    group: ipam.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: IPAddressClaim, plural: ipaddressclaims}
    versions:
    - name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [poolRef]
              x-kubernetes-validations: &frozen [{rule: self == oldSelf, message: spec is immutable}]
              properties:
                clusterName: {type: string, minLength: 1, maxLength: 63}
                poolRef: &pool
                  type: object
                  required: [apiGroup, kind, name]
                  properties:
                    apiGroup: &name {type: string, minLength: 1, maxLength: 253}
                    kind: *name
                    name: *name
            status:
              type: object
              minProperties: 1
              properties:
                addressRef: &local
                  type: object
                  required: [name]
                  properties:
                    name: *name
                conditions:
                  type: array
                  items:
                    type: object
                    required: [lastTransitionTime, message, reason, status, type]
                    properties:
                      lastTransitionTime: {type: string, format: date-time}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      reason: *name
                      status: {type: string, enum: ["True", "False", Unknown]}
                      type: *name
                deprecated: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: ipaddresses.ipam.cluster.x-k8s.io}
  spec:
    group: ipam.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: IPAddress, plural: ipaddresses}
    versions:
    - name: v1beta2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [address, claimRef, poolRef, prefix]
              x-kubernetes-validations: *frozen
              properties:
                address: &ip {type: string, minLength: 1, maxLength: 39}
                claimRef: *local
                gateway: *ip
                poolRef: *pool
                prefix: &prefix {type: integer, minimum: 0, maximum: 128}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: inclusterippools.ipam.cluster.x-k8s.io}
  spec:
    group: ipam.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: InClusterIPPool, plural: inclusterippools}
    versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: &pool-spec
              type: object
              required: [addresses, prefix]
              properties:
                addresses: {type: array, items: {type: string}}
                allocateReservedIPAddresses: {type: boolean}
                excludedAddresses: {type: array, items: {type: string}}
                gateway: {type: string}
                prefix: *prefix
            status: &pool-status
              type: object
              properties:
                ipAddresses:
                  type: object
                  required: [free, outOfRange, total, used]
                  properties:
                    free: {type: integer}
                    outOfRange: {type: integer}
                    total: {type: integer}
                    used: {type: integer}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: globalinclusterippools.ipam.cluster.x-k8s.io}
  spec:
    group: ipam.cluster.x-k8s.io
    scope: Cluster
    names: {kind: GlobalInClusterIPPool, plural: globalinclusterippools}
    versions:
    - name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: *pool-spec
            status: *pool-status
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: infobloxippools.ipam.cluster.x-k8s.io}
  spec:
    group: ipam.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: InfobloxIPPool, plural: infobloxippools}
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
