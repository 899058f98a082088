//! Random sites. Their subnets and pools are so small that addresses collide, pools run out and routes go
//! missing all the time.

use fastrand::Rng;

use super::manifests::{GLOBAL_POOL, IN_CLUSTER_POOL, METAL3_POOL, Manifests, Pool, Provider, ip};
use crate::support::*;

pub struct RandomSite {
    pub manifests: Manifests,
    pub pools: Vec<Pool>,
    pub machines: Vec<String>,
    /// The MachineDeployments and control planes, as arguments of `template`.
    pub groups: Vec<String>,
    pub hosts: Vec<String>,
}

pub fn one_in(rng: &mut Rng, chances: u8) -> bool {
    rng.u8(..chances) == 0
}

pub fn pick<'a, T>(rng: &mut Rng, all: &'a [T]) -> &'a T {
    &all[rng.usize(..all.len())]
}

/// A random subnet, usually the endpoint's.
pub fn subnet(rng: &mut Rng) -> u8 {
    *pick(rng, &[0, 0, 0, 1, 1, 2])
}

/// A random host number in or near the pools' ranges.
pub fn host(rng: &mut Rng) -> u8 {
    rng.u8(8..26)
}

impl RandomSite {
    pub fn new(rng: &mut Rng) -> Self {
        let provider = *pick(rng, &[Provider::VSphere, Provider::Metal3, Provider::Proxmox]);
        let mut site = Self {
            manifests: Manifests::new(provider),
            pools: Vec::new(),
            machines: Vec::new(),
            groups: Vec::new(),
            hosts: Vec::new(),
        };
        site.vary_cluster(rng);
        (0..rng.u8(1..=3)).for_each(|number| site.add_pool(rng, number));
        match provider {
            Provider::VSphere => site.add_vsphere(rng),
            Provider::Metal3 => site.add_metal3(rng),
            Provider::Proxmox => site.add_proxmox(rng),
        }
        if rng.bool() {
            site.manifests.export();
        }
        site
    }

    fn vary_cluster(&mut self, rng: &mut Rng) {
        match rng.u8(..8) {
            0 | 1 => _ = self.manifests.endpoint(None),
            2 => _ = self.manifests.endpoint(Some(&ip(subnet(rng), host(rng)))),
            _ => {}
        }
        if one_in(rng, 4) {
            self.manifests.pod_cidr("10.0.2.0/24");
        }
        if one_in(rng, 8) {
            self.manifests.patch("Cluster", "edge", json!({"spec": {"paused": true}}));
        }
    }

    fn add_pool(&mut self, rng: &mut Rng, number: u8) {
        let first = rng.u8(10..20);
        let mut pool = Pool::new(&format!("p{number}"), subnet(rng), first, first + rng.u8(..7));
        pool.kind = match self.manifests.provider {
            Provider::Metal3 => METAL3_POOL,
            Provider::VSphere => *pick(rng, &[IN_CLUSTER_POOL, IN_CLUSTER_POOL, GLOBAL_POOL, METAL3_POOL]),
            Provider::Proxmox => *pick(rng, &[IN_CLUSTER_POOL, IN_CLUSTER_POOL, GLOBAL_POOL]),
        };
        match rng.u8(..12) {
            0..4 => pool.gateway = None,
            4 => pool.gateway = Some(ip(7, 1)),
            _ => {}
        }
        self.manifests.pool(&pool);
        self.pools.push(pool);
    }

    /// An address of the pool that no earlier machine has, if a few tries find one.
    fn unallocated(&self, rng: &mut Rng, pool: &Pool) -> Option<u8> {
        let is_free = |host: &u8| {
            self.manifests.objects.iter().all(|it| it["spec"]["address"] != ip(pool.subnet, *host))
        };
        (0..3).map(|_| rng.u8(pool.first..=pool.last)).find(is_free)
    }

    fn vsphere_nic(&self, rng: &mut Rng, may_be_static: bool) -> Value {
        match rng.u8(..10) {
            0..3 => json!({"networkName": "lan"}),
            3..5 => json!({"networkName": "lan", "dhcp4": true}),
            5 => json!({"networkName": "trunk", "skipIPAllocation": true}),
            6 | 7 if may_be_static => {
                let subnet = subnet(rng);
                let mut nic =
                    json!({"networkName": "lan", "ipAddrs": [format!("{}/24", ip(subnet, host(rng)))]});
                if !one_in(rng, 3) {
                    nic["gateway4"] = ip(subnet, 1).into();
                }
                nic
            }
            _ if one_in(rng, 10) => Pool::new("absent", 0, 10, 10).nic(),
            _ => pick(rng, &self.pools).nic(),
        }
    }

    fn vsphere_nics(&self, rng: &mut Rng, may_be_static: bool) -> Vec<Value> {
        (0..*pick(rng, &[1, 1, 2])).map(|_| self.vsphere_nic(rng, may_be_static)).collect()
    }

    fn add_vsphere(&mut self, rng: &mut Rng) {
        let mut names = Vec::new();
        if one_in(rng, 6) {
            let nics = self.vsphere_nics(rng, false);
            self.manifests.topology(rng.u8(..4), &nics);
            self.groups.extend(["md/md-0".into(), "kcp/edge".into()]);
        } else {
            names.extend((0..rng.u8(1..=2)).map(|number| format!("g{number}")));
        }
        for group in &names {
            let nics = self.vsphere_nics(rng, false);
            self.manifests.vsphere_group(group, rng.u8(..4), &nics);
            self.groups.push(format!("md/{group}"));
        }
        if let Some(group) = names.first().filter(|_| one_in(rng, 8)) {
            self.manifests
                .failure_domain(group, json!({"addressesFromPools": [pick(rng, &self.pools).reference()]}));
        }
        for number in 0..rng.u8(1..=4) {
            let machine = format!("m{number}");
            self.add_vsphere_machine(rng, &machine);
            if !names.is_empty() && rng.bool() {
                self.manifests.join_group(&machine, pick(rng, &names).as_str());
            }
            self.machines.push(machine);
        }
    }

    fn add_vsphere_machine(&mut self, rng: &mut Rng, machine: &str) {
        let nics = self.vsphere_nics(rng, true);
        self.manifests.vsphere_machine(machine, &nics);
        if one_in(rng, 3) {
            return;
        }
        self.manifests.vm(machine, &nics);
        let mut addresses = Vec::new();
        for (index, nic) in nics.iter().enumerate() {
            if let Some(pool) =
                self.pools.iter().find(|pool| nic["addressesFromPools"][0] == pool.reference())
            {
                let host = self.unallocated(rng, pool).filter(|_| !one_in(rng, 3));
                self.manifests.claim(&format!("{machine}-{index}-0"), ("VSphereVM", machine), pool, host);
                addresses.extend(host.map(|host| ip(pool.subnet, host)));
            } else if let Some(address) = nic["ipAddrs"][0].as_str() {
                addresses.push(address.trim_end_matches("/24").to_owned());
            } else if nic["dhcp4"] == true {
                addresses.push(ip(subnet(rng), host(rng)));
            }
        }
        if addresses.len() == nics.len() && rng.bool() {
            self.manifests.boot(machine, &addresses);
        }
    }

    fn add_metal3(&mut self, rng: &mut Rng) {
        for number in 0..rng.u8(1..=2) {
            let group = format!("g{number}");
            let first = (!one_in(rng, 4)).then(|| pick(rng, &self.pools).clone());
            let second = one_in(rng, 4).then(|| pick(rng, &self.pools).clone());
            let second = second.filter(|second| first.as_ref().is_none_or(|first| first.name != second.name));
            let replicas = rng.u8(..4);
            self.manifests.metal3_group(&group, replicas, [first.as_ref(), second.as_ref()]);
            for member in 0..rng.u8(..=replicas) {
                let machine = format!("m{number}{member}");
                let draws = first
                    .iter()
                    .chain(&second)
                    .map(|pool| (pool, self.unallocated(rng, pool).filter(|_| !one_in(rng, 3))));
                let draws = Vec::from_iter(draws);
                self.manifests.metal3_machine(&machine, &group, &draws);
                self.hosts.push(machine.clone());
                self.machines.push(machine);
            }
            self.groups.push(format!("md/{group}"));
        }
        for number in 0..rng.u8(..5) {
            let host = format!("spare{number}");
            self.manifests.host(&host);
            self.hosts.push(host);
        }
    }

    fn proxmox_network(&self, rng: &mut Rng) -> Value {
        let mut devices = vec![json!({"name": "net0", "bridge": "vmbr0"})];
        if !one_in(rng, 3) {
            let pool =
                if one_in(rng, 4) { Pool::new("absent", 0, 10, 10) } else { pick(rng, &self.pools).clone() };
            let pools = Vec::from_iter((!one_in(rng, 4)).then(|| pool.reference()));
            devices.push(json!({"name": "net1", "bridge": "vmbr1", "ipPoolRef": pools}));
        }
        json!({"network": {"networkDevices": devices}})
    }

    fn add_proxmox(&mut self, rng: &mut Rng) {
        let first = rng.u8(20..30);
        let generated = Pool::new("edge-v4-icip", 0, first, first + rng.u8(..8));
        let config = json!({"addresses": [generated.range()], "prefix": 24, "gateway": generated.gateway});
        self.manifests.patch("ProxmoxCluster", "edge", json!({"spec": {"ipv4Config": config}}));
        for number in 0..rng.u8(1..=2) {
            let group = format!("g{number}");
            let network = self.proxmox_network(rng);
            self.manifests.group(&group, rng.u8(..4), network);
            self.groups.push(format!("md/{group}"));
        }
        for number in 0..rng.u8(1..=3) {
            let machine = format!("m{number}");
            let network = self.proxmox_network(rng);
            self.manifests.machine(&machine, network);
            if rng.bool() {
                let host = self.unallocated(rng, &generated).filter(|_| rng.bool());
                self.manifests.claim(
                    &format!("{machine}-net0-00-inet"),
                    ("ProxmoxMachine", &machine),
                    &generated,
                    host,
                );
            }
            if rng.bool() {
                self.manifests.join_group(&machine, "g0");
            }
            self.machines.push(machine);
        }
        self.pools.push(generated);
    }
}
