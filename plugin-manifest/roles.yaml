# Roles for the people who run `kubectl netplan`. Each role includes the previous one through YAML
# anchors. No role can read Secrets, because RBAC cannot limit access to a Secret's metadata.
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: netplan-viewer
      annotations:
        kubernetes.io/description: Reads Machines, IP addresses and switch ports. Bind it cluster-wide.
    rules:
      - &read-namespaces
        apiGroups: [""]
        resources: [namespaces]
        verbs: [get, list, watch]
      # The plugin reads CRD schemas to find out which fields the installed providers have.
      - &read-schemas
        apiGroups: [apiextensions.k8s.io]
        resources: [customresourcedefinitions]
        verbs: [get]
      - &read-cluster-api
        apiGroups: [cluster.x-k8s.io]
        resources: [clusters, clusterclasses, machines, machinedeployments, machinehealthchecks]
        verbs: [get, list, watch]
      # Any provider's cluster or control plane object may contain a control-plane endpoint.
      - &read-providers
        apiGroups: [controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
        resources: ["*"]
        verbs: [get, list, watch]
      # These objects can use or mention IP addresses too, which must not be assigned again.
      - &read-holders
        apiGroups: ["", metallb.io, cilium.io, tinkerbell.org, bmc.tinkerbell.org, bootstrap.cluster.x-k8s.io]
        resources:
          - ciliumloadbalancerippools
          - hardware
          - ipaddresspools
          - k0sworkerconfigtemplates
          - kthreesconfigtemplates
          - kubeadmconfigtemplates
          - machines
          - rke2configtemplates
          - services
          - talosconfigtemplates
        verbs: [get, list, watch]
      - &read-kube-vip-ranges
        apiGroups: [""]
        resources: [configmaps]
        resourceNames: [kubevip]
        verbs: [get]
      - &read-installed-providers
        apiGroups: [clusterctl.cluster.x-k8s.io]
        resources: [providers]
        verbs: [get, list, watch]
      - &read-azure-resource-groups
        apiGroups: [resources.azure.com]
        resources: [resourcegroups]
        verbs: [get, list, watch]
      - &read-supervisor
        apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
        resources: [vsphereclusters, vspheremachines]
        verbs: [get, list, watch]
      # Every IPAM provider adds its own pool kinds to this API group.
      - &read-ipam
        apiGroups: [ipam.cluster.x-k8s.io]
        resources: ["*"]
        verbs: [get, list, watch]
      - &read-metal3-ipam
        apiGroups: [ipam.metal3.io]
        resources: [ippools, ipclaims, ipaddresses]
        verbs: [get, list, watch]
      - &read-hosts-and-switches
        apiGroups: [metal3.io]
        resources:
          - ansibleswitches
          - baremetalhosts
          - baremetalswitches
          - hardwaredata
          - hostnetworkattachments
          - switches
          - switchportconfigurations
          - switchports
          - switchresourcelimits
          - switchresources
        verbs: [get, list, watch]
      # Note that reading a Device also reveals the provisioning tokens in its status.
      - &read-ironcore
        apiGroups: [networking.metal.ironcore.dev, nx.cisco.networking.metal.ironcore.dev]
        resources: [devices, ethernetsegments, evpninstances, interfaceconfigs, interfaces, vlans, vpcdomains]
        verbs: [get, list, watch]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: netplan-operator
      annotations:
        kubernetes.io/description: Assigns IP addresses and sets endpoints and switch ports. Bind it per namespace.
    rules:
      - *read-namespaces
      - *read-schemas
      - *read-cluster-api
      - *read-providers
      - *read-holders
      - *read-kube-vip-ranges
      - *read-installed-providers
      - *read-azure-resource-groups
      - *read-supervisor
      - *read-ipam
      - *read-metal3-ipam
      - *read-hosts-and-switches
      - *read-ironcore
      # The plugin searches these objects for copies of an endpoint that is being replaced.
      - &search-cluster-settings
        apiGroups: ["", addons.cluster.x-k8s.io, bootstrap.cluster.x-k8s.io, metal.sidero.dev]
        resources: [configmaps, helmchartproxies, kubeadmconfigtemplates, servers, serverclasses]
        verbs: [get, list]
      - &record-addresses
        apiGroups: [ipam.cluster.x-k8s.io]
        resources: [ipaddressclaims, ipaddresses]
        verbs: [create, patch, delete]
      - &answer-claims
        apiGroups: [ipam.cluster.x-k8s.io]
        resources: [ipaddressclaims/status]
        verbs: [patch]
      - &record-metal3-addresses
        apiGroups: [ipam.metal3.io]
        resources: [ipclaims, ipaddresses]
        verbs: [create, patch, delete]
      - &answer-metal3-claims
        apiGroups: [ipam.metal3.io]
        resources: [ipclaims/status]
        verbs: [patch]
      - &edit-cluster-api
        apiGroups: [cluster.x-k8s.io]
        resources: [clusters, machinedeployments]
        verbs: [patch]
      - &edit-control-planes
        apiGroups: [controlplane.cluster.x-k8s.io]
        resources: [k0scontrolplanes, kthreescontrolplanes, kubeadmcontrolplanes, rke2controlplanes, taloscontrolplanes]
        verbs: [patch]
      - &edit-infrastructure
        apiGroups: [infrastructure.cluster.x-k8s.io]
        resources:
          - azureclusters
          - metal3clusters
          - nutanixclusters
          - openstackclusters
          - proxmoxclusters
          - proxmoxmachines
          - vsphereclusters
          - vspheremachines
        verbs: [patch]
      # The plugin adds the endpoint's virtual IP to the addresses that Nutanix's cloud controller ignores.
      - &edit-nutanix-add-on
        apiGroups: [""]
        resources: [configmaps]
        resourceNames: [nutanix-ccm]
        verbs: [patch]
      # Templates are immutable, so the plugin changes a template by creating a copy.
      - &copy-templates
        apiGroups: [infrastructure.cluster.x-k8s.io]
        resources:
          - metal3datatemplates
          - metal3machinetemplates
          - openstackmachinetemplates
          - proxmoxmachinetemplates
          - vspheremachinetemplates
        verbs: [create]
      - &attach-ports
        apiGroups: [metal3.io]
        resources: [baremetalhosts, switchports]
        verbs: [patch]
      - &describe-ports
        apiGroups: [metal3.io]
        resources: [hostnetworkattachments, switchportconfigurations]
        verbs: [create]
      # These two rules take effect only if the role is bound in the switches' namespace. They then allow
      # changes to every port in that namespace.
      - &set-interfaces
        apiGroups: [networking.metal.ironcore.dev]
        resources: [interfaces]
        verbs: [patch]
      - &map-vlans
        apiGroups: [networking.metal.ironcore.dev]
        resources: [evpninstances, vlans]
        verbs: [create]
      - &leave-events
        apiGroups: [""]
        resources: [events]
        verbs: [create]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: netplan-admin
      annotations:
        kubernetes.io/description: Also creates and edits pools, ClusterClasses and VLAN limits. Bind it cluster-wide.
    rules:
      - *read-namespaces
      - *read-schemas
      - *read-cluster-api
      - *read-providers
      - *read-holders
      - *read-kube-vip-ranges
      - *read-installed-providers
      - *read-azure-resource-groups
      - *read-supervisor
      - *read-ipam
      - *read-metal3-ipam
      - *read-hosts-and-switches
      - *read-ironcore
      - *search-cluster-settings
      - *record-addresses
      - *answer-claims
      - *record-metal3-addresses
      - *answer-metal3-claims
      - *edit-cluster-api
      - *edit-control-planes
      - *edit-infrastructure
      - *edit-nutanix-add-on
      - *copy-templates
      - *attach-ports
      - *describe-ports
      - *set-interfaces
      - *map-vlans
      - *leave-events
      # `template` adds to a ClusterClass or copies it. Several Clusters may share that ClusterClass.
      - apiGroups: [cluster.x-k8s.io]
        resources: [clusterclasses]
        verbs: [create, patch]
      - apiGroups: [ipam.cluster.x-k8s.io]
        resources: [inclusterippools, globalinclusterippools]
        verbs: [create, patch]
      - apiGroups: [ipam.metal3.io]
        resources: [ippools]
        verbs: [create, patch]
      # A tenant's VLAN limit is an annotation on its Namespace.
      - apiGroups: [""]
        resources: [namespaces]
        verbs: [patch]
