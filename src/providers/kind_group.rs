//! Kinds that play the same part, so that a command can ask for what it needs without naming providers.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KindGroup {
    Clusters,
    InfraClusters,
    /// Other objects that hold a cluster's endpoint. Their Clusters stand in once they have it too.
    OtherClusters,
    /// What a cloud provider deletes whole with a cluster.
    ResourceGroups,
    Classes,
    Deployments,
    ControlPlanes,
    /// Those of classes. They count only in files, where no control plane has been made from them.
    PlaneTemplates,
    Templates,
    HealthChecks,
    Installed,
    Machines,
    InfraMachines,
    /// Machines of providers that have no module. Their Machines stand in where they cannot be read.
    OtherMachines,
    Vms,
    Links,
    FailureDomains,
    Pools,
    Claims,
    Records,
    Hosts,
    /// What inspection found on hosts.
    Hardware,
    DataTemplates,
    /// Switches, their ports and their settings.
    Switching,
    /// The same, where the ports of every namespace's hosts are configured in that of their switch.
    SharedSwitches,
    /// The limits that a switch API itself puts on a namespace.
    Quotas,
    Namespaces,
    /// Read only for the addresses that they show to be in use, such as Services. A role need not allow it.
    Holders,
    /// The same, but never listed.
    Settings,
    /// They name servers too, and tell what configures a guest. A role need not allow them.
    BootstrapTemplates,
    /// Never listed.
    BootstrapConfigs,
    /// Read by name only.
    Definitions,
}

impl KindGroup {
    /// What decides the NICs of future machines.
    pub const ROLLOUTS: &[KindGroup] = &[Self::Deployments, Self::Templates, Self::FailureDomains];

    /// Those whose specs are searched for servers. Machines and VMs only repeat them.
    pub(super) const NAMING_SERVERS: &[KindGroup] = &[
        Self::Clusters,
        Self::InfraClusters,
        Self::OtherClusters,
        Self::ControlPlanes,
        Self::PlaneTemplates,
        Self::Templates,
        Self::DataTemplates,
        Self::InfraMachines,
        Self::Pools,
    ];

    /// Hosts with their NICs, what their machines want of those, and the ports.
    pub const FABRIC: &[KindGroup] = &[
        Self::Hosts,
        Self::Hardware,
        Self::DataTemplates,
        Self::Switching,
        Self::SharedSwitches,
        Self::Quotas,
    ];

    /// What tells a bare-metal machine's addresses.
    pub const SERVERS: &[KindGroup] = &[
        Self::InfraMachines,
        Self::Links,
        Self::DataTemplates,
        Self::Hosts,
        Self::Pools,
        Self::Claims,
        Self::Records,
    ];

    /// What shows the addresses of load balancers and hardware.
    pub const OUTSIDERS: &[KindGroup] = &[Self::Holders, Self::Settings, Self::BootstrapTemplates];

    /// The objects that make up one machine.
    pub const MACHINES: &[KindGroup] = &[Self::Machines, Self::InfraMachines, Self::OtherMachines, Self::Vms];

    /// Everything that can hold an address, and what attributes it to its holder.
    pub const LEDGER: &[KindGroup] = &[
        Self::Clusters,
        Self::InfraClusters,
        Self::OtherClusters,
        Self::Machines,
        Self::InfraMachines,
        Self::OtherMachines,
        Self::ControlPlanes,
        Self::Vms,
        Self::Links,
        Self::Hosts,
        Self::DataTemplates,
        Self::Pools,
        Self::Claims,
        Self::Records,
    ];
}
