//! What released versions have stored in clusters is read whole: listed, left as it is, and released.
//!
//! Each file in `tests/stored/` is what a release wrote when it ran a module's commands on that module's
//! site. These files never change. `1.yaml` is from the first release of stored format 1, and
//! `1-c2c0b55/` has what release c2c0b55 added to that format.

mod annotations;
mod classes;
mod first_release;
mod ironcore;
mod killed_runs;
mod metal3;
mod network_operator;
mod pools;
mod proxmox;
mod wording;

use crate::machines::{run, without_writes};
use crate::support::*;

/// Writes a stored file to a site.
fn load(site: &Site, stored: &str) {
    apply(site, &for_site(site, stored));
}

/// In a stored file, the namespace and the addresses of site 1 stand for those of any site.
fn for_site(site: &Site, stored: &str) -> String {
    let first_address = site.ip(0, 0);
    let network = first_address.strip_suffix("0.0").unwrap();
    stored
        .replace("site-0001", &site.namespace)
        .replace("10.1.", network)
        .replace("10-1-", &network.replace('.', "-"))
}

/// A document with an `apiVersion` is an object that was created. The others are merge patches.
fn apply(site: &Site, documents: &str) {
    for document in serde_saphyr::from_multiple::<Value>(documents).unwrap() {
        let api = site.in_namespace(document["metadata"]["namespace"].as_str().unwrap_or(&site.namespace));
        if document.get("apiVersion").is_some() {
            create(&api, document);
        } else {
            let patch = merged(document.clone(), json!({"kind": null}));
            api.patch(text(&document["kind"]), name(&document), patch);
        }
    }
}

/// Creates an object in the version that the lab serves, with the UIDs that its owners have there.
fn create(api: &Api, mut object: Value) {
    object["apiVersion"] = api.api_version(&qualified_kind(&object)).into();
    let references = object.pointer_mut("/metadata/ownerReferences").and_then(Value::as_array_mut);
    for reference in references.into_iter().flatten() {
        let owner = api.get(&qualified_kind(reference), text(&reference["name"]));
        *reference = merged(reference.take(), owner_ref(&owner));
    }
    api.create(object);
}

/// Runs the commands again, and asserts that each finds its work done and writes nothing.
#[track_caller]
fn assert_unchanged(site: &Site, commands: &[String]) {
    for words in commands {
        without_writes(site, &format!("{words} -y")).success().stdout_has("(unchanged)");
    }
}

/// Asserts that `addresses` lists an address once, with these fields among others.
#[track_caller]
fn assert_listed(site: &Site, address: &str, fields: Value) {
    let listed = run(site, &format!("addresses {address} -o json")).success().json();
    let [row] = items(&listed["items"]) else { panic!("{address} is not listed once: {listed}") };
    assert_eq!(*row, merged(row.clone(), fields));
}

/// Asserts that `release` refuses an address, because something uses it.
#[track_caller]
fn assert_in_use(site: &Site, address: &str) {
    without_writes(site, &format!("release {address} --min-age 0 -y")).code(1).stderr_has("in use");
}
