# Enforces the Namespace annotation kubectl-netplan/vlans in the API server, for baremetal-operator
# and Metal3's network-operator. Requires Kubernetes 1.30 or later. See docs/switch-ports.md.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: netplan-vlan-limit
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [metal3.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [hostnetworkattachments, switchportconfigurations]
  matchConditions:
  # Only changes of the spec are checked, so an object that predates the limit can still be labelled and
  # deleted.
  - name: spec-is-new
    expression: has(object.spec) && (oldObject == null || !has(oldObject.spec) || object.spec != oldObject.spec)
  variables:
  - name: list
    expression: '"^ *[0-9]{1,5} *(- *[0-9]{1,5} *)?(, *[0-9]{1,5} *(- *[0-9]{1,5} *)?)*$"'
  - name: isLimited
    expression: >-
      has(namespaceObject.metadata.annotations) &&
      'kubectl-netplan/vlans' in namespaceObject.metadata.annotations
  - name: limit
    expression: "variables.isLimited ? namespaceObject.metadata.annotations['kubectl-netplan/vlans'].trim() : ''"
  - name: asked
    expression: >-
      ((has(object.spec.nativeVLAN) ? [string(object.spec.nativeVLAN)] : []) +
       (has(object.spec.untaggedVLAN) ? [string(object.spec.untaggedVLAN)] : []) +
       (has(object.spec.allowedVLANs) ? object.spec.allowedVLANs.map(part, string(part)) : []) +
       (has(object.spec.taggedVLANRange) ? [string(object.spec.taggedVLANRange)] : [])).join(',')
  # Each range is [first] or [first, last]. A limit that cannot be read permits nothing.
  - name: permitted
    expression: >-
      !variables.limit.matches(variables.list) ? [] :
      variables.limit.split(',').map(part, part.split('-').map(id, int(id.trim())))
  validations:
  # A range is covered if its first VLAN is permitted, and so is the VLAN after each permitted
  # range that ends inside it.
  - expression: >-
      !variables.isLimited || variables.asked == '' || variables.asked.matches(variables.list) &&
      variables.asked.split(',').map(part, part.split('-').map(id, int(id.trim()))).all(asked,
        1 <= asked[0] && asked[0] <= asked[size(asked) - 1] && asked[size(asked) - 1] <= 4094 &&
        ([asked[0]] + variables.permitted.map(range, range[size(range) - 1] + 1)
            .filter(next, asked[0] < next && next <= asked[size(asked) - 1]))
          .all(id, variables.permitted.exists(range, range[0] <= id && id <= range[size(range) - 1])))
    reason: Forbidden
    message: the VLANs are outside the limit in this namespace's annotation kubectl-netplan/vlans
    messageExpression: >-
      'namespace ' + request.namespace + ' may use only VLANs "' + variables.limit +
      '" (annotation kubectl-netplan/vlans), but this object requests VLANs ' + variables.asked
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: netplan-vlan-limit
spec:
  policyName: netplan-vlan-limit
  validationActions: [Deny]
---
# Without this policy, a tenant could bypass its limit by referring to another tenant's object.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: netplan-vlan-reference
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [metal3.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [baremetalhosts, switchports]
  variables:
  - name: resource
    expression: "request.resource.resource == 'switchports' ? 'switchportconfigurations' : 'hostnetworkattachments'"
  # The references of the new object and of the old one, each as [namespace, name, NIC name, MAC].
  - name: references
    expression: >-
      [dyn(object), dyn(oldObject)].map(it,
        it == null || !has(it.spec) ? [] :
        has(it.spec.configuration) ?
          [[string(it.spec.configuration.?namespace.orValue('default')), string(it.spec.configuration.name), '', '']] :
        has(it.spec.networkInterfaces) ?
          it.spec.networkInterfaces.filter(nic, has(nic.hostNetworkAttachment)).map(nic, [
            string(nic.hostNetworkAttachment.?namespace.orValue('')), string(nic.hostNetworkAttachment.?name.orValue('')),
            string(nic.?name.orValue('')), string(nic.?macAddress.orValue(''))]) :
        [])
  # An empty namespace means the host's own namespace, or `default` for a SwitchPort.
  - name: foreign
    expression: >-
      variables.references[0].filter(it, !(it in variables.references[1]))
        .map(it, it[0] != '' ? string(it[0]) : request.resource.resource == 'switchports' ? 'default' : request.namespace)
        .filter(name, name != request.namespace)
  # The cost limit of an expression allows only two authorizer checks, so each namespace is checked once.
  - name: others
    expression: variables.foreign.filter(name, name != variables.foreign[0])
  validations:
  - expression: variables.others.all(name, name == variables.others[0])
    reason: Forbidden
    message: one change may add references into at most two other namespaces; split the change into several updates
  - expression: >-
      [variables.foreign, variables.others].all(names, size(names) == 0 ||
        authorizer.group('metal3.io').resource(variables.resource).namespace(names[0]).check('create').allowed())
    reason: Forbidden
    message: a new reference into another namespace requires permission to create the referenced kind in that namespace
    messageExpression: >-
      'a new reference into namespace ' + variables.foreign[0] +
      (size(variables.others) > 0 ? ' or ' + variables.others[0] : '') +
      ' requires permission to create ' + variables.resource + ' in that namespace'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: netplan-vlan-reference
spec:
  policyName: netplan-vlan-reference
  validationActions: [Deny]
