# Enforces the VLAN limits of `kubectl netplan switch-port limit` in the API server. Requires Kubernetes 1.30
# or later. docs/tenants.md says what the policies cover, and what RBAC must do.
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
  # The policy netplan-vlan-reference lets only a boot NIC refer to an object with this name.
  - name: isForProvisioning
    expression: >-
      object.metadata.name.startsWith('provisioning-vlan-') && variables.asked ==
      namespaceObject.metadata.annotations[?'kubectl-netplan/provisioning-vlan'].orValue('').trim()
  # Each range is [first] or [first, last]. A limit that cannot be read permits nothing.
  - name: permitted
    expression: >-
      !variables.limit.matches(variables.list) ? [] :
      variables.limit.split(',').map(part, part.split('-').map(id, int(id.trim())))
  validations:
  # A range is covered if its first VLAN is permitted, and so is the VLAN after each permitted
  # range that ends inside it.
  - expression: >-
      !variables.isLimited || variables.asked == '' || variables.isForProvisioning ||
      variables.asked.matches(variables.list) &&
      variables.asked.split(',').map(part, part.split('-').map(id, int(id.trim()))).all(asked,
        1 <= asked[0] && asked[0] <= asked[size(asked) - 1] && asked[size(asked) - 1] <= 4094 &&
        ([asked[0]] + variables.permitted.map(range, range[size(range) - 1] + 1)
            .filter(next, asked[0] < next && next <= asked[size(asked) - 1]))
          .all(id, variables.permitted.exists(range, range[0] <= id && id <= range[size(range) - 1])))
    reason: Forbidden
    message: the VLANs are outside the limit in this namespace's annotation kubectl-netplan/vlans
    messageExpression: >-
      'namespace ' + request.namespace + ' may use only VLANs "' + variables.limit +
      '" (annotation kubectl-netplan/vlans), but this object requests VLANs ' + variables.asked +
      (object.metadata.name.startsWith('provisioning-vlan-') ?
        '; a provisioning VLAN must be named in the annotation kubectl-netplan/provisioning-vlan of this Namespace' : '')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: netplan-vlan-limit
spec:
  policyName: netplan-vlan-limit
  validationActions: [Deny]
---
# Keeps a namespace's VLANs closed to the others. The API server evaluates this policy once for every
# Namespace, which is `params`.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: netplan-vlan-isolation
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Namespace}
  matchConstraints:
    resourceRules:
    - apiGroups: [metal3.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [hostnetworkattachments, switchportconfigurations]
    - apiGroups: [networking.metal.ironcore.dev]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [interfaces]
  matchConditions:
  - name: namespace-names-vlans
    expression: >-
      has(params.metadata.annotations) && ['vlans', 'idle-vlan', 'provisioning-vlan']
        .exists(name, 'kubectl-netplan/' + name in params.metadata.annotations)
  - name: spec-is-new
    expression: has(object.spec) && (oldObject == null || !has(oldObject.spec) || object.spec != oldObject.spec)
  variables:
  - name: list
    expression: '"^ *[0-9]{1,5} *(- *[0-9]{1,5} *)?(, *[0-9]{1,5} *(- *[0-9]{1,5} *)?)*$"'
  - name: isInterface
    expression: request.resource.resource == 'interfaces'
  - name: askedByAttachment
    expression: >-
      ((has(object.spec.nativeVLAN) ? [string(object.spec.nativeVLAN)] : []) +
       (has(object.spec.untaggedVLAN) ? [string(object.spec.untaggedVLAN)] : []) +
       (has(object.spec.allowedVLANs) ? object.spec.allowedVLANs.map(part, string(part)) : []) +
       (has(object.spec.taggedVLANRange) ? [string(object.spec.taggedVLANRange)] : [])).join(',')
  # The old VLANs count too, so that nobody can take a tenant's port away or shut it down. A trunk without a
  # list carries every VLAN.
  - name: askedByInterface
    expression: >-
      [dyn(object), dyn(oldObject)].filter(it, it != null && has(it.spec.switchport)).map(it, it.spec.switchport)
        .map(port,
          ((has(port.accessVlan) ? [string(port.accessVlan)] : []) +
           (has(port.nativeVlan) ? [string(port.nativeVlan)] : []) +
           (has(port.allowedVlans) && size(port.allowedVlans) > 0 ?
             port.allowedVlans.map(part, string(part).replace('..', '-')) :
             port.mode == 'Access' ? [] : ['1-4094'])).join(','))
        .join(',')
  - name: asked
    expression: "variables.isInterface ? variables.askedByInterface : variables.askedByAttachment"
  - name: limit
    expression: params.metadata.annotations[?'kubectl-netplan/vlans'].orValue('').trim()
  - name: sharing
    expression: params.metadata.annotations[?'kubectl-netplan/shared-vlans'].orValue('')
  - name: provisioning
    expression: params.metadata.annotations[?'kubectl-netplan/provisioning-vlan'].orValue('').trim()
  - name: reserving
    expression: "[variables.provisioning, params.metadata.annotations[?'kubectl-netplan/idle-vlan'].orValue('').trim()]"
  # Each range is [first] or [first, last]. A list that cannot be read may contain any VLAN.
  - name: wanted
    expression: >-
      variables.asked == '' ? [] : !variables.asked.matches(variables.list) ? [[1, 4094]] :
      variables.asked.split(',').map(part, part.split('-').map(id, int(id.trim())))
  # A limit that allows every VLAN sets none aside.
  - name: owned
    expression: >-
      variables.limit in ['', '1-4094'] ? [] : !variables.limit.matches(variables.list) ? [[1, 4094]] :
      variables.limit.split(',').map(part, part.split('-').map(id, int(id.trim())))
  - name: shared
    expression: >-
      !variables.sharing.matches(variables.list) ? [] :
      variables.sharing.split(',').map(part, part.split('-').map(id, int(id.trim())))
  # If a VLAN is wanted, owned and not shared, then so is the first VLAN of a wanted range, the first VLAN of an
  # owned range, or the VLAN after a shared range.
  - name: entersClosedVlans
    expression: >-
      (variables.wanted.map(range, range[0]) + variables.owned.map(range, range[0]) +
       variables.shared.map(range, range[size(range) - 1] + 1))
        .exists(id,
          variables.owned.exists(range, range[0] <= id && id <= range[size(range) - 1]) &&
          !variables.shared.exists(range, range[0] <= id && id <= range[size(range) - 1]) &&
          variables.wanted.exists(range, range[0] <= id && id <= range[size(range) - 1]))
  - name: ownAnnotations
    expression: "has(namespaceObject.metadata.annotations) ? namespaceObject.metadata.annotations : {}"
  validations:
  # For a namespace that has a limit, the policy netplan-vlan-limit decides.
  - expression: >-
      variables.isInterface || 'kubectl-netplan/vlans' in variables.ownAnnotations || !variables.entersClosedVlans
    reason: Forbidden
    message: the VLANs belong to another namespace
    messageExpression: >-
      'namespace ' + request.namespace + ' may not use VLANs ' + variables.asked + ', because namespace ' +
      params.metadata.name + ' has VLANs "' + variables.limit + '" (annotation kubectl-netplan/vlans)'
  - expression: >-
      variables.isInterface ||
      object.metadata.name.startsWith('provisioning-vlan-') && variables.asked in [variables.provisioning,
        variables.ownAnnotations[?'kubectl-netplan/provisioning-vlan'].orValue('').trim()] ||
      !variables.reserving.exists(id, id.matches('^[0-9]{1,4}$') &&
        variables.wanted.exists(range, range[0] <= int(id) && int(id) <= range[size(range) - 1]))
    reason: Forbidden
    message: the idle VLAN and the provisioning VLAN cannot be used by a tenant
  # An Interface is in its switch's namespace, so only the user shows which tenant is asking.
  - expression: >-
      !variables.isInterface || !variables.entersClosedVlans ||
      authorizer.group('metal3.io').resource('baremetalhosts').namespace(params.metadata.name).check('patch').allowed() ||
      authorizer.group('networking.metal.ironcore.dev').resource('devices').namespace(request.namespace).check('update').allowed()
    reason: Forbidden
    message: the port has or would get the VLANs of another namespace
    messageExpression: >-
      'the port has or would get VLANs of namespace ' + params.metadata.name +
      ', which requires permission to patch baremetalhosts in that namespace' +
      (variables.limit.matches(variables.list) ? '' :
        '; its annotation kubectl-netplan/vlans is not valid, and so counts as every VLAN')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: netplan-vlan-isolation
spec:
  policyName: netplan-vlan-isolation
  paramRef: {selector: {}, parameterNotFoundAction: Deny}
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
  - expression: >-
      request.resource.resource == 'switchports' ||
      variables.references[0].filter(it, !(it in variables.references[1]) && it[1].startsWith('provisioning-vlan-'))
        .all(it, it[3] != '' && it[3].lowerAscii() == object.spec.?bootMACAddress.orValue('').lowerAscii())
    reason: Forbidden
    message: only the entry whose macAddress is the host's bootMACAddress may use the provisioning VLAN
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
