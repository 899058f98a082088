//! Chooses the CRDs that a lab serves.
//!
//! Every file in tests/crds/ is loaded. `NETPLAN_TEST_CRDS` names folders, joined by `:`, to lay
//! over them. The CEL rules of the project's own CRDs carry over, since no webhook runs in a lab.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use serde_json::Value;

use super::object::{items, name, text};
use super::wait::concurrently;

const RULES: &str = "x-kubernetes-validations";

/// A set of CRDs. Select them by kind (`"IPPool"`), by group, or as `"Kind.group"`.
pub struct Crds(pub(super) Vec<Value>);

impl Crds {
    pub fn all() -> Self {
        static ALL: OnceLock<Vec<Value>> = OnceLock::new();
        Self(ALL.get_or_init(load_all).clone())
    }

    pub fn none() -> Self {
        Self(Vec::new())
    }

    pub fn only(selectors: &[&str]) -> Self {
        Self::all().retain(selectors)
    }

    /// Edits the selected CRDs before they are installed.
    pub fn tweak(mut self, selector: &str, edit: impl Fn(&mut Value)) -> Self {
        self.0.iter_mut().filter(|crd| selects(selector, crd)).for_each(edit);
        self
    }

    /// Drops a field from every schema, as a release from before that field would.
    pub fn without_field(mut self, field: &str) -> Self {
        for crd in &mut self.0 {
            remove_keys(crd, &|key, value| key == field && value.is_object());
        }
        self
    }

    fn retain(mut self, selectors: &[&str]) -> Self {
        for selector in selectors {
            assert!(self.0.iter().any(|crd| selects(selector, crd)), "no CRD matches {selector}");
        }
        self.0.retain(|crd| selectors.iter().any(|selector| selects(selector, crd)));
        self
    }
}

fn selects(selector: &str, crd: &Value) -> bool {
    let kind = text(&crd["spec"]["names"]["kind"]);
    let group = text(&crd["spec"]["group"]);
    [kind, group, &format!("{kind}.{group}")].contains(&selector)
}

fn load_all() -> Vec<Value> {
    let mut own = load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/crds"));
    let mut laid_over: BTreeMap<_, _> =
        env::split_paths(&env::var_os("NETPLAN_TEST_CRDS").unwrap_or_default())
            .filter(|folder| !folder.as_os_str().is_empty())
            .flat_map(|folder| load(&folder))
            .collect();
    let older_generation = laid_over.get("machines.cluster.x-k8s.io").is_some_and(|crd| {
        items(&crd["spec"]["versions"]).iter().all(|version| version["name"] != "v1beta2")
    });
    for (name, crd) in &mut own {
        let version = &mut crd["spec"]["versions"][0];
        if let Some(other) = laid_over.get_mut(name) {
            let versions = other["spec"]["versions"].as_array_mut().unwrap();
            let stored = versions.iter_mut().find(|version| version["storage"] == true).unwrap();
            copy_rules(&version["schema"]["openAPIV3Schema"], &mut stored["schema"]["openAPIV3Schema"]);
        } else if older_generation && version["name"] == "v1beta2" {
            // A kind that only fills a gap must not raise its group's preferred version.
            version["name"] = "v1beta1".into();
        }
    }
    own.extend(laid_over);
    own.into_values().collect()
}

fn load(folder: &Path) -> BTreeMap<String, Value> {
    let files: Vec<PathBuf> = fs::read_dir(folder)
        .unwrap_or_else(|error| panic!("{}: {error}", folder.display()))
        .map(|entry| entry.unwrap().path())
        .filter(|file| file.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json"))
        .collect();
    let documents = concurrently(&files, |file| {
        serde_saphyr::from_multiple::<Value>(&fs::read_to_string(file).unwrap())
            .unwrap_or_else(|error| panic!("{}: {error}", file.display()))
    });
    documents
        .into_iter()
        .flatten()
        .flat_map(|document| document["items"].as_array().cloned().unwrap_or_else(|| vec![document]))
        .map(|mut crd| {
            // Prose is most of an upstream CRD's bulk, and only slows the server's start.
            remove_keys(&mut crd, &|key, value| key == "description" && value.is_string());
            (name(&crd).to_owned(), crd)
        })
        .collect()
}

fn copy_rules(from: &Value, to: &mut Value) {
    if from[RULES].is_array() {
        to[RULES] = [items(&to[RULES]), items(&from[RULES])].concat().into();
    }
    for (field, schema) in from["properties"].as_object().into_iter().flatten() {
        if let Some(other) = to.pointer_mut(&format!("/properties/{field}")) {
            copy_rules(schema, other);
        }
    }
}

fn remove_keys(value: &mut Value, unwanted: &impl Fn(&str, &Value) -> bool) {
    match value {
        Value::Object(map) => {
            map.retain(|key, value| !unwanted(key, value));
            map.values_mut().for_each(|value| remove_keys(value, unwanted));
        }
        Value::Array(list) => list.iter_mut().for_each(|value| remove_keys(value, unwanted)),
        _ => {}
    }
}

impl Crds {
    /// Puts the project's own schemas in the place of a release's that lack a host's field, or LLDP.
    pub fn with_host_field(self, field: &str) -> Self {
        let own: Value = serde_saphyr::from_str(include_str!("../../crds/switching.yaml")).unwrap();
        [("BareMetalHost", field), ("HardwareData", "lldp")].into_iter().fold(self, |crds, (kind, field)| {
            crds.tweak(kind, |crd| {
                if !declares(crd, field) {
                    *crd = items(&own["items"]).iter().find(|it| name(it) == name(crd)).unwrap().clone();
                }
            })
        })
    }
}

pub fn declares(crd: &Value, field: &str) -> bool {
    crd["spec"].to_string().contains(&format!("\"{field}\":{{"))
}
