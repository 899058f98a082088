//! `status`, `describe`, `claim`, `template`, `create-pool` and `grow-pool`.

mod bulk;
mod claim;
mod connection;
mod crashes;
mod describe;
mod files;
mod fixes;
mod growing;
mod metal3;
mod mtu;
mod new_pools;
mod oddities;
mod pending_claims;
mod prompts;
mod proxmox;
mod races;
mod refusals;
mod repointing;
mod status;
mod templates;

use crate::support::*;

/// A site with the cluster `edge`.
pub fn edge() -> Site {
    edge_on(Lab::shared())
}

pub fn edge_on(lab: &Lab) -> Site {
    let site = Site::on(lab);
    site.cluster("edge").create();
    site
}

/// Prepares a command line whose words have no spaces.
pub fn line(site: &Site, words: &str) -> Run {
    site.command(&words.split_whitespace().collect::<Vec<_>>())
}

#[track_caller]
pub fn run(site: &Site, words: &str) -> Outcome {
    line(site, words).run()
}

#[track_caller]
pub fn findings(site: &Site) -> Vec<Value> {
    items(&run(site, "status -o json").success().json()["findings"]).to_vec()
}

/// Each error and warning as `machine-or-object code`.
#[track_caller]
pub fn causes(site: &Site) -> Vec<String> {
    let describe = |finding: &Value| {
        format!(
            "{} {}",
            finding["machine"].as_str().unwrap_or(text(&finding["object"]["name"])),
            text(&finding["code"])
        )
    };
    let mut causes: Vec<_> =
        findings(site).iter().filter(|finding| finding["severity"] != "info").map(describe).collect();
    causes.sort();
    causes
}

pub fn names(site: &Site, kind: &str) -> Vec<String> {
    site.list(kind).iter().map(|object| name(object).to_owned()).collect()
}

/// The addresses of all Cluster API IPAddresses, sorted as text.
pub fn recorded(site: &Site) -> Vec<String> {
    let mut addresses: Vec<_> =
        site.list("IPAddress").iter().map(|record| text(&record["spec"]["address"]).to_owned()).collect();
    addresses.sort();
    addresses
}

/// Runs a command that must change nothing, whatever its exit status.
#[track_caller]
pub fn without_writes(site: &Site, words: &str) -> Outcome {
    let proxy = site.proxy(|_| Fault::Pass);
    let outcome = line(site, words).kubeconfig(&proxy.kubeconfig).run();
    assert!(proxy.writes().is_empty(), "{:?}\n{outcome}", proxy.writes());
    outcome
}

/// A machine whose one NIC waits on a claim that CAPV has made.
pub fn waiting_on(site: &Site, machine: &str, pool: &Value) -> Value {
    site.vm_claim(&site.machine("edge", machine, &[pool_nic(pool)]).create().vm, 0, 0).create()
}

/// A pool of one address, which is taken.
pub fn exhausted_pool(site: &Site, name: &str, subnet: u8) -> Value {
    let pool = site.pool(name, subnet, 10, 10).create();
    site.bind(&site.claim(&format!("{name}-user"), &pool).create(), &pool, &site.ip(subnet, 10));
    pool
}
