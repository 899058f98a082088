//! Seeded rounds of rival commands, kills, deletions and restores, with stand-ins for the controllers.
//! The seed fixes the choices, though not how the processes interleave.
//!
//! `NETPLAN_TEST_ALLOCATIONS` lengthens the run, and `NETPLAN_TEST_SEED` varies it.

mod commands;
mod users;
mod world;

use std::env;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use fastrand::Rng;

use self::users::Users;
use self::world::World;
use crate::support::*;

/// After this many rounds a new site begins, so that the commands compete for a small pool again.
const ROUNDS_PER_SITE: usize = 25;

#[derive(Debug, Default)]
struct Tally {
    rounds: usize,
    commands: usize,
    kills: usize,
    /// Addresses that a command gave to a machine, a cluster or a reservation.
    allocations: usize,
    /// The allocations of an address that had an earlier user.
    reused: usize,
    releases: usize,
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

impl Tally {
    fn add(&mut self, other: &Self) {
        self.rounds += other.rounds;
        self.commands += other.commands;
        self.kills += other.kills;
        self.allocations += other.allocations;
        self.reused += other.reused;
        self.releases += other.releases;
    }
}

#[test]
fn no_two_users_share_an_address_and_none_that_is_used_is_free() {
    let seed = setting("NETPLAN_TEST_SEED", 1);
    let goal = setting("NETPLAN_TEST_ALLOCATIONS", 50) as usize;
    let total = Mutex::new(Tally::default());
    let has_failed = AtomicBool::new(false);
    let is_over = || {
        let total = total.lock().unwrap();
        total.allocations >= goal && total.kills * total.releases * total.reused > 0
            || has_failed.load(SeqCst)
    };
    // A round mostly waits for the stand-ins, so a long run plays on several sites at once.
    let seeds: Vec<_> = (0..(goal as u64 / 500).clamp(1, 3)).map(|index| seed + (index << 32)).collect();
    let verdicts = concurrently(&seeds, |seed| {
        let mut random = Rng::with_seed(*seed);
        while !is_over() {
            play_on_a_site(&mut random, &total, is_over).inspect_err(|_| has_failed.store(true, SeqCst))?;
            println!("{:?}", total.lock().unwrap());
        }
        Ok(())
    });
    if let Err(harm) = verdicts.into_iter().collect::<Result<(), String>>() {
        panic!("seed {seed}: {harm}");
    }
}

fn play_on_a_site(random: &mut Rng, total: &Mutex<Tally>, is_over: impl Fn() -> bool) -> Result<(), String> {
    let mut world = World::new();
    let mut users = Users::default();
    let mut own = Tally::default();
    let site = world.site.clone();
    let _stand_ins = (site.in_cluster_stand_in(), site.capv_stand_in());
    while own.rounds < ROUNDS_PER_SITE {
        if is_over() {
            return Ok(());
        }
        let mut tally = Tally::default();
        let history = round(&mut world, &mut users, random, &mut tally);
        users.check(&site, &mut tally).map_err(|harm| format!("{harm}\n{history}"))?;
        own.add(&tally);
        total.lock().unwrap().add(&tally);
    }
    // A plugin that refused everything would do no harm either.
    if own.allocations * own.releases == 0 { Err(format!("too little happened: {own:?}")) } else { Ok(()) }
}

/// Plays one round, and returns what the commands printed.
fn round(world: &mut World, users: &mut Users, random: &mut Rng, tally: &mut Tally) -> String {
    world.populate(random);
    let commands = commands::choose(world, random);
    let site = world.site.clone();
    let mut own_random = random.fork();
    let outcomes = std::thread::scope(|scope| {
        scope.spawn(|| world.disturb(&mut own_random));
        concurrently(&commands, |command| command.run(&site))
    });
    let mut history = String::new();
    for (command, outcome) in commands.iter().zip(&outcomes) {
        history += &outcome.as_ref().map_or(format!("$ {} (killed)\n", command.words), |it| {
            format!("$ {}\n{}", command.words, it.stderr)
        });
        assert!(outcome.as_ref().is_none_or(|it| matches!(it.status, 0..=2)), "{history}");
        tally.commands += 1;
        tally.kills += usize::from(outcome.is_none());
        if let Some(outcome) = outcome {
            users.note_reservation(command, outcome);
            let report: Value = serde_json::from_str(&outcome.stdout).unwrap_or_default();
            let done = items(&report["changes"]).iter().filter(|change| change["outcome"] == "changed");
            if command.words.starts_with("release") {
                tally.releases += done.count();
            }
        }
    }
    users.forget_reservations(commands.iter().filter_map(|command| command.released.as_deref()));
    world.rerun =
        commands.into_iter().zip(outcomes).filter(|(_, it)| it.is_none()).map(|(it, _)| it).collect();
    tally.rounds += 1;

    history
}
