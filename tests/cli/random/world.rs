//! The Machines and Clusters of one site, and the random events that happen to them.

use fastrand::Rng;

use super::commands::Command;
use crate::machines::{edge_on, names};
use crate::support::*;

const FIRST_HOST: u8 = 10;
const MOST_MACHINES: usize = 30;
const NEW_MACHINES: usize = 20;

pub struct World {
    pub site: Site,
    /// The commands that were killed in the last round.
    pub rerun: Vec<Command>,
    pool: Value,
    names: usize,
    /// The Machines that are waiting for an IP address, which this round's commands may name. The list is
    /// made before the round, so a command meets a deletion only while it runs.
    held: Vec<String>,
}

impl World {
    pub fn new() -> Self {
        let site = edge_on(Lab::tidy());
        let pool = site.pool("nodes", 0, FIRST_HOST, FIRST_HOST + 71).touched().create();
        Self { site, pool, rerun: Vec::new(), names: 0, held: Vec::new() }
    }

    pub fn new_name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn last_host(&self) -> u8 {
        let pool = self.site.get("InClusterIPPool", "nodes");
        let hosts =
            items(&pool["spec"]["addresses"]).iter().filter_map(|range| text(range).rsplit('.').next());
        hosts.map(|host| host.parse().unwrap()).max().unwrap()
    }

    pub fn address_in_pool(&self, random: &mut Rng) -> String {
        self.site.ip(0, random.u8(FIRST_HOST..=self.last_host()))
    }

    pub fn waiting_machines(&self) -> Vec<String> {
        self.held.clone()
    }

    /// A paused cluster, whose endpoint can therefore change.
    pub fn cluster(&mut self, random: &mut Rng) -> String {
        let others = names(&self.site, "Cluster").into_iter().filter(|name| name != "edge");
        if let Some(existing) = random.choice(others.collect::<Vec<_>>())
            && random.bool()
        {
            return existing;
        }
        let name = self.new_name("c");
        self.site.cluster(&name).no_endpoint().paused().create();
        name
    }

    /// Adds Machines that wait for an IP address, with and without a VM, and sometimes a Machine that gets
    /// its address from the pool's stand-in.
    pub fn populate(&mut self, random: &mut Rng) {
        let is_waiting =
            |machine: &&Value| machine["spec"]["network"]["devices"] == json!([nic_without_ip()]);
        self.held =
            self.site.list("VSphereMachine").iter().filter(is_waiting).map(|it| name(it).into()).collect();
        let new: Vec<_> =
            (self.held.len()..NEW_MACHINES).map(|_| (self.new_name("m"), random.u8(..4) == 0)).collect();
        concurrently(&new, |(name, has_vm)| {
            let machine = self.site.machine("edge", name, &[nic_without_ip()]);
            if *has_vm { machine } else { machine.without_vm() }.create()
        });
        self.held.extend(new.into_iter().map(|(name, _)| name));
        if random.bool() {
            let name = self.new_name("served");
            self.site.machine("edge", &name, &[pool_nic(&self.pool)]).create();
        }
    }

    /// Runs while the commands do.
    pub fn disturb(&self, random: &mut Rng) {
        let mut machines = names(&self.site, "Machine");
        let surplus = machines.len().saturating_sub(MOST_MACHINES);
        machines.retain(|name| !self.held.contains(name) || random.u8(..40) == 0);
        random.shuffle(&mut machines);
        for name in machines.iter().take(surplus + 1) {
            self.delete(&["Machine", "VSphereMachine", "VSphereVM"], name, random.u8(..8) > 0);
        }
        let clusters = names(&self.site, "Cluster").into_iter().filter(|name| name != "edge");
        if let Some(name) = random.choice(clusters.collect::<Vec<_>>())
            && random.u8(..4) == 0
        {
            self.delete(&["Cluster", "VSphereCluster"], &name, random.bool());
        }
        if random.u8(..4) == 0 {
            self.restore(random);
        }
    }

    /// A stand-in for the garbage collector. Unless it `collects`, the claims leak.
    fn delete(&self, kinds: &[&str], name: &str, collects: bool) {
        let site = &self.site;
        let objects: Vec<_> = kinds.iter().filter_map(|kind| site.find(kind, name)).collect();
        objects.iter().for_each(|object| site.try_delete(object).unwrap());
        if !collects {
            return;
        }
        for claim in site.list("IPAddressClaim") {
            if objects.iter().any(|owner| is_owned_by(&claim, owner)) {
                let kept: Vec<_> =
                    finalizers(&claim).into_iter().filter(|it| *it != CAPV_CLAIM_FINALIZER).collect();
                let version = &claim["metadata"]["resourceVersion"];
                let patch = json!({"metadata": {"finalizers": kept, "resourceVersion": version}});
                // A lost race leaves one more leak.
                drop(
                    site.try_patch("IPAddressClaim", crate::support::name(&claim), patch)
                        .and_then(|_| site.try_delete(&claim)),
                );
            }
        }
    }

    /// Drops what a restore from a backup drops: owners and status.
    fn restore(&self, random: &mut Rng) {
        let site = &self.site;
        for kind in ["IPAddressClaim", "IPAddress", "VSphereMachine", "VSphereVM", "Machine"] {
            for object in &site.list(kind) {
                if random.u8(..3) != 0 {
                    continue;
                }
                // Whatever has been deleted meanwhile is not restored.
                drop(site.try_patch(kind, name(object), json!({"metadata": {"ownerReferences": null}})));
                if object["status"].is_object() {
                    drop(site.try_patch_status(kind, name(object), json!({"status": null})));
                }
            }
        }
    }
}
