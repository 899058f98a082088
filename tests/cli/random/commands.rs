//! The commands that race in one round.

use fastrand::Rng;

use super::world::World;
use crate::machines::line;
use crate::support::*;

#[derive(Default)]
pub struct Command {
    pub words: String,
    /// The reason of a `reserve`.
    pub reason: Option<String>,
    /// The address that a `release` names.
    pub released: Option<String>,
    writes_before_kill: Option<usize>,
}

impl Command {
    fn new(words: String) -> Self {
        Self { words, ..Self::default() }
    }

    /// Runs the command. Returns `None` if the command was killed.
    pub fn run(&self, site: &Site) -> Option<Outcome> {
        let run = line(site, &format!("{} --timeout 5s -o json -y", self.words));
        match self.writes_before_kill {
            Some(count) => site.kill_after_writes(run, count),
            None => Some(run.run()),
        }
    }
}

pub fn choose(world: &mut World, random: &mut Rng) -> Vec<Command> {
    let mut held = world.waiting_machines();
    random.shuffle(&mut held);
    // All commands that name an address ask for the same one.
    let site = world.site.clone();
    let contested = world.address_in_pool(random);
    let mut commands = std::mem::take(&mut world.rerun);
    commands.retain(|_| random.bool());
    if let Some(machine) = held.last()
        && random.bool()
    {
        let flags =
            if random.bool() { format!("{contested}/24") } else { format!("{contested} --pool nodes") };
        commands.push(Command::new(format!("claim {machine} --address {flags}")));
    }
    let batches = held.chunks(held.len().div_ceil(2).max(1));
    commands
        .extend(batches.map(|machines| Command::new(format!("claim {} --pool nodes", machines.join(" ")))));
    for _ in 0..2 {
        let wish = if random.bool() { format!("--address {contested}") } else { String::new() };
        commands.push(match random.u8(..10) {
            0..2 => {
                let reason = world.new_name("reason");
                Command {
                    reason: Some(reason.clone()),
                    ..Command::new(format!("reserve --pool nodes {wish} --reason {reason}"))
                }
            }
            2..4 => Command::new(format!("byo-endpoint {} --pool nodes {wish}", world.cluster(random))),
            4 => {
                let address = world.address_in_pool(random);
                Command {
                    released: Some(address.clone()),
                    ..Command::new(format!("release {address} --min-age 0s"))
                }
            }
            5 => {
                let first = world.last_host().min(240) + 1;
                Command::new(format!("grow-pool nodes {}", site.range(0, first, first + 7)))
            }
            _ => Command::new("release --leaked --min-age 0s".into()),
        });
    }
    for command in &mut commands {
        command.writes_before_kill = (random.u8(..5) == 0).then(|| random.usize(1..10));
    }
    commands
}
