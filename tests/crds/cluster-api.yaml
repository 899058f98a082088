# Cluster API's core kinds, cut down to the fields that the plugin reads or writes.
apiVersion: v1
kind: List
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: clusters.cluster.x-k8s.io}
  spec:
    group: cluster.x-k8s.io
    scope: Namespaced
    names: {kind: Cluster, plural: clusters}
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
              properties:
                paused: {type: boolean}
                availabilityGates: &list {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
                topology: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
                clusterNetwork:
                  type: object
                  properties:
                    apiServerPort: {type: integer}
                    serviceDomain: {type: string}
                    pods: &blocks
                      type: object
                      required: [cidrBlocks]
                      properties:
                        cidrBlocks: {type: array, items: {type: string}}
                    services: *blocks
                controlPlaneEndpoint:
                  type: object
                  minProperties: 1
                  properties:
                    host: {type: string, minLength: 1, maxLength: 512}
                    port: {type: integer, minimum: 1, maximum: 65535}
                controlPlaneRef: &reference
                  type: object
                  required: [apiGroup, kind, name]
                  properties:
                    apiGroup: {type: string, minLength: 1}
                    kind: {type: string, minLength: 1}
                    name: {type: string, minLength: 1}
                infrastructureRef: *reference
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: machines.cluster.x-k8s.io}
  spec:
    group: cluster.x-k8s.io
    scope: Namespaced
    names: {kind: Machine, plural: machines}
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
            spec: &machine
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [bootstrap, clusterName, infrastructureRef]
              properties:
                bootstrap: *open
                clusterName:
                  type: string
                  maxLength: 63
                  x-kubernetes-validations: [{rule: self == oldSelf, message: field is immutable}]
                failureDomain: {type: string, minLength: 1}
                infrastructureRef: *reference
                providerID: {type: string, minLength: 1}
                version: {type: string}
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: machinedeployments.cluster.x-k8s.io}
  spec:
    group: cluster.x-k8s.io
    scope: Namespaced
    names: {kind: MachineDeployment, plural: machinedeployments, shortNames: [md]}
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
              x-kubernetes-preserve-unknown-fields: true
              required: [clusterName, selector, template]
              properties:
                clusterName: {type: string}
                replicas: {type: integer}
                rollout: *open
                selector: *open
                template:
                  type: object
                  required: [spec]
                  properties:
                    metadata: *open
                    spec: *machine
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: machinehealthchecks.cluster.x-k8s.io}
  spec:
    group: cluster.x-k8s.io
    scope: Namespaced
    names: {kind: MachineHealthCheck, plural: machinehealthchecks, shortNames: [mhc]}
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
              required: [clusterName, selector]
              properties:
                clusterName: {type: string}
                selector: *open
                remediation: *open
                checks:
                  type: object
                  properties:
                    nodeStartupTimeoutSeconds: {type: integer, minimum: 0}
                    unhealthyMachineConditions: *list
                    unhealthyNodeConditions: *list
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: kubeadmcontrolplanes.controlplane.cluster.x-k8s.io}
  spec:
    group: controlplane.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: KubeadmControlPlane, plural: kubeadmcontrolplanes, shortNames: [kcp]}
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
              x-kubernetes-preserve-unknown-fields: true
              required: [machineTemplate, version]
              properties:
                kubeadmConfigSpec: *open
                replicas: {type: integer}
                rollout: *open
                version: {type: string}
                machineTemplate:
                  type: object
                  required: [spec]
                  properties:
                    metadata: *open
                    spec:
                      type: object
                      required: [infrastructureRef]
                      properties:
                        deletion: *open
                        infrastructureRef: *reference
                        readinessGates: *list
                        taints: *list
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: providers.clusterctl.cluster.x-k8s.io}
  spec:
    group: clusterctl.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: Provider, plural: providers}
    versions:
    - name: v1alpha3
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            providerName: {type: string}
            type: {type: string}
            version: {type: string}
            watchedNamespace: {type: string}
