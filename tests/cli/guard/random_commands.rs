//! Random writing commands for a random site. Most name things that exist, and many are unwise.

use fastrand::Rng;

use super::manifests::{Provider, ip};
use super::random_sites::{RandomSite, host, one_in, pick, subnet};

impl RandomSite {
    /// A command line without the flags that name the files.
    pub fn command(&self, rng: &mut Rng) -> String {
        let pool = &pick(rng, &self.pools).name;
        match rng.u8(..16) {
            0..5 if !self.machines.is_empty() => self.claim(rng),
            0..10 => self.template(rng),
            10 if one_in(rng, 3) => "reserve --unrecorded".into(),
            10 => format!("reserve --pool {pool} --reason r{}", rng.u8(..3)),
            11 => {
                let pool = pick(rng, &self.pools);
                format!(
                    "reserve --pool {} --reason NFS --address {}",
                    pool.name,
                    self.address_near(rng, pool)
                )
            }
            12 => {
                let pool = pick(rng, &self.pools);
                let first = host(rng);
                let range = [first, first + rng.u8(..6)].map(|host| ip(pool.subnet, host));
                format!("grow-pool {} {}", pool.name, range.join("-"))
            }
            13 => self.create_pool(rng),
            14 => format!("byo-endpoint edge --pool {pool}"),
            _ => format!("byo-endpoint edge --address {}", ip(subnet(rng), host(rng))),
        }
    }

    fn address_near(&self, rng: &mut Rng, pool: &super::manifests::Pool) -> String {
        ip(pool.subnet, rng.u8(pool.first..=pool.last + 1))
    }

    fn claim(&self, rng: &mut Rng) -> String {
        let pool = pick(rng, &self.pools);
        let from_pool = match one_in(rng, 3) {
            true => format!("--pool {} --address {}", pool.name, self.address_near(rng, pool)),
            false => format!("--pool {}", pool.name),
        };
        let machine = pick(rng, &self.machines);
        let provider = self.manifests.provider;
        if one_in(rng, 6) {
            return format!("claim {}", if rng.bool() { machine } else { "--all" });
        }
        if provider == Provider::Metal3 {
            let target =
                if rng.bool() { machine.clone() } else { format!("host/{}", pick(rng, &self.hosts)) };
            return format!("claim {target} {from_pool}");
        }
        if one_in(rng, 8) {
            return format!("claim --all --pool {}", pool.name);
        }
        let source = match rng.u8(..8) {
            0 => "--no-ip".into(),
            1 if provider == Provider::VSphere => "--dhcp".into(),
            2 | 3 if provider == Provider::VSphere => {
                let subnet = subnet(rng);
                let gateway = if rng.bool() { format!("--gateway {}", ip(subnet, 1)) } else { String::new() };
                format!("--address {}/{} {gateway}", ip(subnet, host(rng)), pick(rng, &[24, 24, 24, 16]))
            }
            _ => from_pool + &options(rng),
        };
        format!("claim {machine} {} {source}", pick(rng, &["", "--nic 0", "--nic 1"]))
    }

    fn template(&self, rng: &mut Rng) -> String {
        let nics: &[&str] = match self.manifests.provider {
            Provider::VSphere => &["0", "0", "1"],
            Provider::Metal3 => &["eno1", "eno2"],
            Provider::Proxmox => &["net0", "net1", "net1"],
        };
        let source = match rng.u8(..10) {
            0 => "--no-ip".into(),
            1 => (*pick(rng, &["--dhcp", "--dhcp=both"])).into(),
            2 => "--mtu 9000".into(),
            3 => (*pick(rng, &["--network dmz", "--remove-route default", "--dns 10.9.0.54"])).into(),
            4 => format!("--pool {} --from-machines", pick(rng, &self.pools).name),
            _ => format!("--pool {}{}", pick(rng, &self.pools).name, options(rng)),
        };
        format!("template {} --nic {} {source}", pick(rng, &self.groups), pick(rng, nics))
    }

    fn create_pool(&self, rng: &mut Rng) -> String {
        let subnet = subnet(rng);
        let first = host(rng);
        let range = [first, first + rng.u8(..8)].map(|host| ip(subnet, host)).join("-");
        let gateway = if rng.bool() { format!("--gateway {}", ip(subnet, 1)) } else { String::new() };
        let kind = pick(rng, &["", "--kind in-cluster", "--kind metal3", "--kind global"]);
        format!(
            "create-pool {} {range} --prefix 24 {gateway} {kind}",
            pick(rng, &["absent", "absent", "new", "p0"])
        )
    }
}

fn options(rng: &mut Rng) -> String {
    let mut options = String::new();
    if rng.bool() {
        options += " --dns 10.9.0.53";
    }
    if one_in(rng, 6) {
        options += &format!(" --route 10.0.0.0/16,{}", ip(subnet(rng), 1));
    }
    options
}
