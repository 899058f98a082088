//! Why a rollout would not start yet. Each of these ends without another change of the template, so none is a risk.

use super::rollout::Rollout;
use crate::advice::{Command, Hint, words};
use crate::inventory::{self, Fleet, Machine};

pub(super) struct Obstacle {
    /// Completes "the rollout waits, because …".
    pub problem: String,
    cure: Hint,
}

impl Obstacle {
    fn new(problem: String, cure: impl Into<Hint>) -> Self {
        Self { problem, cure: cure.into() }
    }

    pub fn into_hint(self) -> Hint {
        Hint {
            text: format!("The rollout cannot go ahead: {}. {}", self.problem, self.cure.text),
            ..self.cure
        }
    }
}

pub(super) fn all(fleet: &Fleet, rollout: &Rollout) -> Vec<Obstacle> {
    let inventory = fleet.inventory;
    let group = rollout.group;
    let namespace = group.object.namespace();
    let cluster = group.cluster.as_ref().and_then(|name| inventory.cluster(namespace, name));
    let class = rollout.member.and_then(|member| inventory.classes.get(member.cluster.class.as_ref()?));
    let paused = [
        cluster.filter(|it| it.is_paused).map(|it| &it.object.key),
        group.is_paused.then_some(&group.object.key),
        class.filter(|it| inventory::is_paused(&it.object)).map(|it| &it.object.key),
    ];
    let paused = paused.into_iter().flatten().map(|key| format!("{key} is paused"));
    let mut found = Vec::from_iter(paused.map(|it| Obstacle::new(it, "It starts when that is resumed.")));

    let is_held = |machine: &&Machine| {
        let view = machine.infrastructure.as_ref().and_then(|infra| fleet.view(infra));
        !view.map_or(machine.has_booted, |view| view.has_booted()) && !machine.object.is_deleting()
    };
    let status = Command::new("status").namespace(namespace).options("-c", &group.cluster);
    if group.control_plane.is_some() {
        let held = Vec::from_iter(
            rollout.machines(inventory).into_iter().filter(is_held).map(|it| it.object.name()),
        );
        if !held.is_empty() {
            let problem =
                format!("a control plane replaces nothing while {} has no node", words::some_of(held, 3));
            let cure = "Release the held machine first, with `claim`; it is then replaced. See what holds it";
            found.push(Obstacle::new(problem, Hint::run(cure, status)));
        }
    } else if cluster.is_some_and(|it| it.awaits_control_plane) {
        let problem = "no worker boots before its control plane is up".to_owned();
        found.push(Obstacle::new(problem, Hint::run("See what that waits for", status)));
    }

    let versions = rollout.member.and_then(|member| member.version()).zip(group.version.as_deref());
    if let Some((wanted, present)) = versions.filter(|(wanted, present)| wanted != present) {
        let problem = format!("{} awaits its upgrade from {present} to {wanted}", rollout.name());
        found.push(Obstacle::new(problem, "It gets the change with that."));
    }
    found
}
