# The vSphere provider. Networks are spelt out in full, so that strict validation catches a wrong
# field. The CEL rules stand in for the upstream webhooks.
apiVersion: v1
kind: List
items:
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: vspheremachines.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: VSphereMachine, plural: vspheremachines}
    versions:
    - name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
      - {name: Cluster, type: string, jsonPath: ".metadata.labels['cluster\\.x-k8s\\.io/cluster-name']"}
      - {name: Provider ID, type: string, priority: 10, jsonPath: .spec.providerID}
      - {name: Template, type: string, priority: 10, jsonPath: .spec.template}
      - {name: Paused, type: string, priority: 10, jsonPath: '.status.conditions[?(@.type=="Paused")].status'}
      - {name: Provisioned, type: string, jsonPath: .status.initialization.provisioned}
      - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [network, template]
              x-kubernetes-validations: &same-keys
              - rule: >-
                  has(self.server) == has(oldSelf.server) && has(self.datacenter) == has(oldSelf.datacenter) &&
                  has(self.numCPUs) == has(oldSelf.numCPUs) && has(self.network.routes) == has(oldSelf.network.routes)
                message: spec is immutable, apart from its devices
              properties:
                template: &fixed
                  type: string
                  x-kubernetes-validations: &frozen [{rule: self == oldSelf, message: field is immutable}]
                server: *fixed
                datacenter: *fixed
                numCPUs: &fixed-number {type: integer, x-kubernetes-validations: *frozen}
                providerID: &text {type: string, minLength: 1}
                network: &network
                  type: object
                  required: [devices]
                  properties:
                    devices:
                      type: array
                      x-kubernetes-list-type: atomic
                      maxItems: 128
                      items:
                        type: object
                        required: [networkName]
                        properties:
                          networkName: *text
                          deviceName: *text
                          macAddr: *text
                          mtu: {type: integer}
                          dhcp4: {type: boolean}
                          dhcp6: {type: boolean}
                          dhcp4Overrides: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
                          dhcp6Overrides: *open
                          skipIPAllocation: {type: boolean}
                          ipAddrs: {type: array, items: &ip {type: string, minLength: 1, maxLength: 39}}
                          gateway4: *text
                          gateway6: *text
                          nameservers: &texts {type: array, items: *text}
                          searchDomains: *texts
                          addressesFromPools: &pools
                            type: array
                            items:
                              type: object
                              required: [apiGroup, kind, name]
                              properties: {apiGroup: *text, kind: *text, name: *text}
                          routes: &routes
                            type: array
                            maxItems: 512
                            items:
                              type: object
                              required: [metric, to, via]
                              properties: {metric: {type: integer, minimum: 0}, to: *ip, via: *ip}
                    routes: {<<: *routes, x-kubernetes-validations: *frozen}
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: vspherevms.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: VSphereVM, plural: vspherevms}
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
              required: [network, template]
              x-kubernetes-validations: *same-keys
              properties:
                template: *fixed
                server: *fixed
                datacenter: *fixed
                numCPUs: *fixed-number
                biosUUID: *fixed
                network: *network
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: vspheremachinetemplates.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: VSphereMachineTemplate, plural: vspheremachinetemplates}
    versions:
    - name: v1beta2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [template]
              properties:
                template:
                  type: object
                  properties:
                    metadata: *open
                    spec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      required: [network, template]
                      x-kubernetes-validations:
                      - {rule: self == oldSelf, message: a template is immutable}
                      - {rule: "!has(self.providerID)", message: a template cannot set providerID}
                      - rule: self.network.devices.all(d, !has(d.ipAddrs) || size(d.ipAddrs) == 0)
                        message: a template cannot set ipAddrs
                      properties:
                        template: *text
                        providerID: *text
                        network: *network
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: vsphereclusters.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: VSphereCluster, plural: vsphereclusters}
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
              required: [server]
              properties:
                server: *text
                controlPlaneEndpoint:
                  type: object
                  minProperties: 1
                  properties:
                    host: {type: string, minLength: 1, maxLength: 512}
                    port: {type: integer, minimum: 1, maximum: 65535}
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: vspheredeploymentzones.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Cluster
    names: {kind: VSphereDeploymentZone, plural: vspheredeploymentzones}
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
              x-kubernetes-preserve-unknown-fields: true
              required: [failureDomain]
              properties:
                failureDomain: *text
                server: *text
            status: *open
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: vspherefailuredomains.infrastructure.cluster.x-k8s.io}
  spec:
    group: infrastructure.cluster.x-k8s.io
    scope: Cluster
    names: {kind: VSphereFailureDomain, plural: vspherefailuredomains}
    versions:
    - name: v1beta2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [topology]
              properties:
                topology:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    networks: *texts
                    networkConfigurations:
                      type: array
                      items:
                        type: object
                        required: [networkName]
                        properties:
                          networkName: *text
                          dhcp4: {type: boolean}
                          dhcp6: {type: boolean}
                          dhcp4Overrides: *open
                          dhcp6Overrides: *open
                          nameservers: *texts
                          searchDomains: *texts
                          addressesFromPools: *pools
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: vspheremachines.vmware.infrastructure.cluster.x-k8s.io}
  spec:
    group: vmware.infrastructure.cluster.x-k8s.io
    scope: Namespaced
    names: {kind: VSphereMachine, plural: vspheremachines}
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
              required: [className, imageName]
              properties:
                className: *fixed
                imageName: *fixed
            status: *open
