//! Holds the plugin's model of a guest's network against real cloud-init, netplan and systemd-networkd.
//!
//! This needs root and Debian's packages, so only `.ci/release guest` runs it. docs/guest-tests.md has the method.

mod compare;
mod generator;
mod kernel;
mod netplan;
mod objects;
mod plugin;
mod private_root;
mod recordings;
mod route;
mod stand_ins;

use std::net::IpAddr;
use std::path::Path;
use std::sync::Mutex;
use std::{env, fs, thread};

use serde_json::Value;

use crate::kernel::World;
use crate::netplan::Verdict;
use crate::objects::{Objects, text};
use crate::private_root::PrivateRoot;
use crate::recordings::Recording;
use crate::stand_ins::Provider;

/// A case spends most of its time waiting for the network to settle.
const CASES_PER_CORE: usize = 8;

/// One machine.
struct Case {
    name: String,
    provider: Provider,
    /// What the plugin is given.
    objects: Objects,
    /// What cloud-init is given.
    data: Value,
}

impl Case {
    fn endpoint(&self) -> IpAddr {
        text(&self.objects.first("Cluster")["spec"]["controlPlaneEndpoint"]["host"]).parse().unwrap()
    }
}

#[derive(Default)]
struct Outcome {
    name: String,
    rejected: bool,
    /// Whether the endpoint answered, for each run of systemd-networkd.
    answers: Vec<bool>,
    /// Whether the guest got an address from the network in any run.
    leased: bool,
    /// Whether the plugin left it open if the endpoint can be reached.
    undecided: bool,
    disagreements: Vec<String>,
}

#[test]
fn the_model_agrees_with_the_real_tools() {
    let root = PrivateRoot::prepare();
    let seed = number("NETPLAN_TEST_SEED", 1);
    let mut cases = generator::cases(seed, number("NETPLAN_TEST_CASES", 90) as usize);
    let generated = cases.len();
    cases.extend(recorded_cases());
    let filter = env::var("NETPLAN_TEST_ONLY").ok();
    cases.retain(|case| filter.as_ref().is_none_or(|filter| case.name.contains(filter)));
    assert!(!cases.is_empty(), "no case matches NETPLAN_TEST_ONLY");

    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("guest");
    if directory.exists() {
        fs::remove_dir_all(&directory).unwrap();
    }
    let outcomes = in_parallel(&cases, |case| judge(&root, case, &directory.join(&case.name)));

    let count =
        |condition: fn(&Outcome) -> bool| outcomes.iter().filter(|outcome| condition(outcome)).count();
    let rejected = count(|it| it.rejected);
    let booted = count(|it| !it.answers.is_empty());
    let never_answered = count(|it| !it.answers.is_empty() && !it.answers.contains(&true));
    let leased = count(|it| it.leased);
    println!("{}; seed {seed}", root.versions());
    println!("{} machines through cloud-init and netplan, which rejected {rejected}", outcomes.len());
    println!(
        "{booted} through systemd-networkd, in {} runs",
        outcomes.iter().flat_map(|it| &it.answers).count()
    );
    println!("{never_answered} never reached the endpoint, and {leased} got an address from the network");
    println!("For {}, the plugin calls the way to the endpoint unknown", count(|it| it.undecided));

    let failed = outcomes.iter().filter(|outcome| !outcome.disagreements.is_empty());
    let mut reports: Vec<_> =
        failed.map(|it| format!("{}\n  {}", it.name, it.disagreements.join("\n  "))).collect();
    reports.sort();
    assert!(
        reports.is_empty(),
        "{}\n\nThe model disagrees on {} machines. Their files are in {}.",
        reports.join("\n"),
        reports.len(),
        directory.display()
    );
    if filter.is_none() {
        assert!(generated >= 200, "only {generated} machines were generated");
        let is_varied =
            [rejected, booted - never_answered, never_answered, leased].iter().all(|&it| it >= 20);
        assert!(is_varied, "too few machines had one of the outcomes for the run to prove much");
    }
}

/// The machines of the recordings, with the data that the real controllers gave.
fn recorded_cases() -> impl Iterator<Item = Case> {
    Provider::ALL.into_iter().flat_map(|provider| {
        Recording::all(provider).into_iter().map(move |recording| Case {
            name: format!("{provider}-recorded-{}", recording.name),
            provider,
            data: recording.data(),
            objects: recording.objects,
        })
    })
}

fn judge(root: &PrivateRoot, case: &Case, directory: &Path) -> Outcome {
    fs::create_dir_all(directory).unwrap();
    let verdict = netplan::convert(root, case, directory);
    let links = match &verdict {
        Verdict::Accepted(links) => links.as_slice(),
        Verdict::Rejected(_) => &[],
    };
    let boot = |world| kernel::boot(root, directory, links, case.endpoint(), world);
    let kernels: Vec<_> = World::worth_running(links, case.endpoint()).into_iter().map(boot).collect();
    let mut outcome = Outcome {
        name: case.name.clone(),
        rejected: matches!(verdict, Verdict::Rejected(_)),
        answers: kernels.iter().map(|kernel| kernel.endpoint_answered).collect(),
        leased: kernels.iter().any(|kernel| !kernel.dynamic_addresses.is_empty()),
        ..Outcome::default()
    };
    match plugin::describe(&case.objects, directory) {
        Ok(prediction) => {
            outcome.undecided = prediction.endpoint.as_ref().is_some_and(|it| it.reachable.is_none());
            outcome.disagreements = compare::disagreements(case, &prediction, &verdict, &kernels);
        }
        Err(failure) => outcome.disagreements.push(failure),
    }
    outcome
}

fn in_parallel(cases: &[Case], judge: impl Fn(&Case) -> Outcome + Sync) -> Vec<Outcome> {
    let waiting = Mutex::new(cases.iter());
    let work = || {
        let next = || waiting.lock().unwrap().next();
        std::iter::from_fn(next).map(&judge).collect::<Vec<_>>()
    };
    let threads = CASES_PER_CORE * thread::available_parallelism().unwrap().get();
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}

fn number(variable: &str, default: u64) -> u64 {
    env::var(variable)
        .map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{variable} is no number")))
}
