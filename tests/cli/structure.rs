//! The rules of docs/architecture.md, held against the source.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// What each module may import. It may also use whatever those may.
const IMPORTS: [(&str, &[&str]); 17] = [
    ("net", &[]),
    ("object", &[]),
    ("text", &[]),
    ("advice", &["net", "object"]),
    ("store", &["object", "advice"]),
    ("manifest", &["object", "text"]),
    ("sheet", &["net", "text"]),
    ("inventory", &["net", "object"]),
    ("providers", &["inventory", "advice"]),
    ("load", &["providers", "store", "manifest"]),
    ("model", &["providers"]),
    ("diagnose", &["model"]),
    ("plan", &["model"]),
    ("guard", &["plan", "diagnose"]),
    ("apply", &["plan", "load"]),
    ("ui", &["apply", "guard"]),
    ("cli", &["ui", "sheet"]),
];

struct Source {
    path: String,
    module: String,
    /// Without comments and unit tests.
    code: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    for file in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|it| it.path().is_file())
    {
        let path = file.path().strip_prefix(&root).unwrap().display().to_string();
        if path.contains("tests") || path == "main.rs" || path.starts_with("fixture") {
            continue;
        }
        let text = fs::read_to_string(file.path()).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code = lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
        sources.push(Source { module: path.split(['/', '.']).next().unwrap().into(), path, code });
    }
    assert!(sources.len() > 100, "only {} files were found", sources.len());
    sources
}

fn allowed(module: &str) -> BTreeSet<&'static str> {
    let row = IMPORTS.iter().find(|(name, _)| *name == module);
    let (own, imports) = row.unwrap_or_else(|| panic!("{module} is not in the table"));
    imports.iter().flat_map(|import| allowed(import)).chain([*own]).collect()
}

/// Fails if the code of a module that `applies` accepts has one of the texts.
#[track_caller]
fn forbid(texts: &[&str], applies: impl Fn(&str) -> bool) {
    let mut found = Vec::new();
    for source in sources().iter().filter(|source| applies(&source.module)) {
        found.extend(
            texts.iter().filter(|it| source.code.contains(**it)).map(|it| format!("{}: {it}", source.path)),
        );
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn modules_import_only_what_the_table_allows() {
    let mut found = Vec::new();
    for Source { path, module, code } in sources() {
        for rest in code.split("crate::").skip(1) {
            let import = rest.split(|c: char| !c.is_ascii_lowercase()).next().unwrap();
            if !allowed(&module).contains(import) {
                found.push(format!("{path}: crate::{}", rest.lines().next().unwrap()));
            }
        }
        let depth = path.matches('/').count() - usize::from(path.ends_with("mod.rs"));
        if code.contains(&"super::".repeat(depth + 1)) {
            found.push(format!("{path} reaches the crate's root through super"));
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn the_middle_does_no_io_and_reads_no_clock() {
    let middle = ["inventory", "providers", "model", "diagnose", "plan", "guard"];
    let effects =
        ["async ", "tokio", "std::fs", "std::io", "std::env", "std::process", "::now()", "fastrand"];
    forbid(&effects, |module| middle.contains(&module));
}

#[test]
fn the_terminal_is_given_results_and_nothing_to_judge() {
    let to_judge =
        ["Inventory", "Ledger", "Fleet", "Fabric", "crate::providers", "crate::store", "crate::load"];
    forbid(&to_judge, |module| module == "ui");
    forbid(&["clap"], |module| !["cli", "ui"].contains(&module));
    forbid(&["println!", "stdout()", "stderr()"], |module| module != "ui");
}

#[test]
fn commands_leave_requests_and_parsing_to_the_loader_and_the_pipeline() {
    let requests =
        ["api.get(", "api.list(", "api.create(", "api.patch(", "api.delete(", "Object::parse", "decode"];
    forbid(&requests, |module| module == "cli");
    let runners: Vec<_> =
        sources().into_iter().filter(|it| it.module == "cli" && it.code.contains("Runner")).collect();
    assert_eq!(Vec::from_iter(runners.iter().map(|it| &it.path)), ["cli/write/mod.rs"]);
}

#[test]
fn only_providers_name_upstream_kinds_and_fields() {
    let names = [
        "Kubeadm",
        "kubeadm",
        "VSphere",
        "Proxmox",
        "Metal3",
        "metal3",
        "InCluster",
        "AzureCluster",
        "OpenStackCluster",
        "IronCore",
        "ironcore",
        "EVPNInstance",
    ];
    // Messages use the names of these kinds. A text that is nothing but the name would be a test of the kind.
    let kinds = [
        "\"MachineDeployment\"",
        "\"MachineHealthCheck\"",
        "\"IPAddress\"",
        "\"IPAddressClaim\"",
        "\"IPClaim\"",
        "\"IPPool\"",
        "\"HostNetworkAttachment\"",
    ];
    let paths =
        ["\"spec.", "\"status.", "{\"spec\":", "/controlPlaneEndpoint", "addressesFromPools", "poolRef"];
    forbid(&[&names[..], &kinds, &paths].concat(), |module| module != "providers");
    for Source { path, code, .. } in sources().into_iter().filter(|it| it.module != "providers") {
        let mut below_spec = code.split("\"/spec/").chain(code.split("\"/status/").skip(1)).skip(1);
        assert!(below_spec.all(|rest| rest.starts_with('"')), "{path} has a field path");
    }
}

#[test]
fn no_rule_infers_the_provider_from_its_having_nic_rules() {
    forbid(&[".rules.is_some()", ".rules.is_none()"], |_| true);
}

#[test]
fn the_files_of_plan_claim_import_only_those_listed_before_them() {
    let list =
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/plan/claim/mod.rs")).unwrap();
    let numbered = list.lines().filter_map(|line| line.strip_prefix("//! ")?.split_once(". `"));
    let order = Vec::from_iter(numbered.filter_map(|(_, rest)| rest.split('`').next()));
    let mut checked = 0;
    for Source { path, code, .. } in sources() {
        let Some(name) = path.strip_prefix("plan/claim/").and_then(|file| file.strip_suffix(".rs")) else {
            continue;
        };
        if name == "mod" {
            continue;
        }
        let position = order.iter().position(|listed| *listed == name);
        let earlier = &order[..position.unwrap_or_else(|| panic!("{name} is not listed in mod.rs"))];
        for import in code.split("super::").skip(1) {
            let names = match import.strip_prefix('{') {
                Some(several) => several.split('}').next().unwrap(),
                None => import.split([':', ';']).next().unwrap(),
            };
            for imported in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
                assert!(earlier.contains(&imported), "{path} imports {imported}");
                checked += 1;
            }
        }
    }
    assert!(checked > order.len(), "only {checked} imports were found");
}

#[test]
fn there_is_no_global_state() {
    forbid(&["static mut", "thread_local", "OnceLock", "LazyLock"], |_| true);
    for Source { path, code, .. } in sources() {
        let mut statics =
            code.lines().filter(|line| line.trim_start().starts_with("static ") || line.contains(" static "));
        assert!(!statics.any(|line| line.contains("Atomic") || line.contains("Mutex")), "{path}");
    }
}
