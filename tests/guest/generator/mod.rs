//! Machines of every provider, from a seed.

mod drafts;
mod metal3;
mod plan;
mod proxmox;
mod twists;
mod vsphere;

use fastrand::Rng;

use self::plan::{Family, Plan, one_in};
use crate::Case;
use crate::stand_ins::Provider;

/// Gives every twist for each of its providers and families, and `ordinary` machines without a twist.
pub fn cases(seed: u64, ordinary: usize) -> Vec<Case> {
    let mut rng = Rng::with_seed(seed);
    let mut cases = Vec::new();
    for twist in twists::all() {
        for &provider in twist.providers {
            for &family in twist.families {
                cases.push(draw(format!("{provider}-{family}-{}", twist.name), &mut rng.fork(), |rng| {
                    let mut plan = Plan::random(provider, family, rng);
                    plan.depend_on_one_gateway(rng);
                    (twist.change)(&mut plan);
                    plan
                }));
            }
        }
    }
    for (number, provider) in Provider::ALL.into_iter().cycle().take(ordinary).enumerate() {
        cases.push(draw(format!("{provider}-ordinary-{number}"), &mut rng.fork(), |rng| {
            let family = if one_in(rng, 3) { Family::V6 } else { Family::V4 };
            Plan::random(provider, family, rng)
        }));
    }
    cases
}

/// Draws plans until the controller would render one. A machine that it refuses has no guest to compare with.
fn draw(name: String, rng: &mut Rng, plan: impl Fn(&mut Rng) -> Plan) -> Case {
    for _ in 0..100 {
        let plan = plan(rng);
        let provider = plan.provider;
        let objects = match provider {
            Provider::VSphere => vsphere::objects(&plan, rng),
            Provider::Metal3 => metal3::objects(&plan, rng),
            Provider::Proxmox => proxmox::objects(&plan, rng),
        };
        if let Ok(data) = provider.render(&objects) {
            let objects = if plan.pending { objects.without_allocations() } else { objects };
            return Case { name, provider, objects, data };
        }
    }
    panic!("the stand-in refuses every machine of {name}");
}
