//! Why a rolling update would not start yet. None of these reasons is a risk, because each can be resolved
//! without changing the template again.

use super::rollout::Rollout;
use crate::advice::{Command, Hint, words};
use crate::inventory::{self, Fleet, Machine};

pub(super) struct Obstacle {
    /// Completes "The rolling update cannot start yet, because …".
    pub problem: String,
    advice: Hint,
}

impl Obstacle {
    fn new(problem: String, advice: impl Into<Hint>) -> Self {
        Self { problem, advice: advice.into() }
    }

    pub fn into_hint(self) -> Hint {
        Hint {
            text: format!(
                "The rolling update cannot start yet, because {}. {}",
                self.problem, self.advice.text
            ),
            ..self.advice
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
    let mut found =
        Vec::from_iter(paused.map(|it| Obstacle::new(it, "Unpause that object to start the update.")));

    let is_waiting = |machine: &&Machine| {
        let view = machine.infrastructure.as_ref().and_then(|infra| fleet.view(infra));
        !view.map_or(machine.has_booted, |view| view.has_booted()) && !machine.object.is_deleting()
    };
    let status = Command::new("status").namespace(namespace).options("-c", &group.cluster);
    if group.control_plane.is_some() {
        let waiting = Vec::from_iter(
            rollout.machines(inventory).into_iter().filter(is_waiting).map(|it| it.object.name()),
        );
        if !waiting.is_empty() {
            let problem = format!(
                "a control plane replaces no Machines while any of them has no Node ({})",
                words::some_of(waiting, 3)
            );
            let advice = "If such a Machine is waiting for an IP address, run `claim` on it first, and the \
                        control plane will then replace it. To see what it is waiting for, run";
            found.push(Obstacle::new(problem, Hint::run(advice, status)));
        }
    } else if cluster.is_some_and(|it| it.awaits_control_plane) {
        let problem = "worker Machines do not boot until the control plane is up".to_owned();
        found.push(Obstacle::new(
            problem,
            Hint::run("To see what the control plane is waiting for, run", status),
        ));
    }

    let versions = rollout.member.and_then(|member| member.version()).zip(group.version.as_deref());
    if let Some((wanted, present)) = versions.filter(|(wanted, present)| wanted != present) {
        let problem = format!("{} is waiting to be upgraded from {present} to {wanted}", rollout.name());
        found.push(Obstacle::new(problem, "The change will be rolled out together with that upgrade."));
    }
    found
}
