//! Builds a kustomization for `-k`, and tells for `-f` which files are patches and what they change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;

use serde_json::Value;

use super::error::ManifestError;
use super::limits::MAX_INPUT_BYTES;
use super::load::{Loaded, load};
use crate::object::{Key, json};
use crate::text;

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const PATCH_LISTS: [&str; 3] = ["/patches", "/patchesStrategicMerge", "/patchesJson6902"];

pub fn is_kustomization(file: &Path) -> bool {
    FILE_NAMES.iter().any(|name| file.ends_with(name))
}

pub fn file_in(directory: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| directory.join(name)).find(|file| file.is_file())
}

pub fn build(directory: &Path) -> Result<Loaded, ManifestError> {
    let name = directory.display().to_string();
    let failed = |cause: String| ManifestError::NotBuilt { directory: name.clone(), cause };
    let file = file_in(directory).ok_or_else(|| {
        failed("the path is not a directory with a kustomization.yaml; to read plain files, use -f".into())
    })?;
    // With the leading dot, kubectl reads the path as neither a flag nor a URL.
    let mut kubectl = Command::new("kubectl");
    let output = kubectl.arg("kustomize").arg(Path::new(".").join(directory)).stdin(Stdio::null()).output();
    let output = output.map_err(|cause| failed(format!("{cause}; put kubectl on the PATH")))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let lines = said.lines().filter(|line| !line.starts_with("# Warning")).map(str::trim);
        return Err(failed(Vec::from_iter(lines).join(" ").trim_start_matches("error: ").to_owned()));
    }
    let text =
        text::decode(&output.stdout).map_err(|cause| failed(format!("the output of the build {cause}")))?;
    let mut loaded = load(format!("the build of {name}"), text)?;
    if loaded.objects.is_empty() {
        return Err(ManifestError::NoObjects { input: loaded.input.name });
    }
    (loaded.input.file, loaded.input.is_built) = (file.display().to_string(), true);
    Ok(loaded)
}

/// What a kustomization changes in some of the objects that it is built from.
#[derive(Debug)]
pub struct Patch {
    files: Rc<BTreeSet<PathBuf>>,
    /// The `kind` and `name` by which the patch selects objects, if it has any.
    target: Value,
    /// JSON Pointers to the fields that it sets.
    pub fields: Vec<String>,
    /// A merge patch, a list of operations, or null where the values come from other objects.
    body: Value,
}

impl Patch {
    pub(super) fn applies_to(&self, file: &Path, key: &Key) -> bool {
        let is_meant = |pointer, own: &str| {
            json::text(&self.target, pointer).is_none_or(|it| it == own || it.contains(['*', '|', '[', '^']))
        };
        self.files.contains(file) && is_meant("/kind", key.kind.name()) && is_meant("/name", &key.name)
    }

    /// The object as this patch alone would leave it.
    pub fn applied_to(&self, mut document: Value) -> Option<Value> {
        match &self.body {
            Value::Object(body) => json_patch::merge(document.get_mut("spec")?, body.get("spec")?),
            body => json_patch::patch(
                &mut document,
                &serde_json::from_value::<json_patch::Patch>(body.clone()).ok()?,
            )
            .ok()?,
        }
        Some(document)
    }
}

/// The kustomizations that were found, by their directory with links resolved.
pub struct Kustomizations {
    all: BTreeMap<PathBuf, Value>,
    patch_files: BTreeSet<PathBuf>,
}

impl Kustomizations {
    /// Finds the kustomizations in the directories of these files, and in the directories above.
    pub fn around<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Self {
        let files = Vec::from_iter(files.filter_map(|file| file.canonicalize().ok()));
        let directories = BTreeSet::from_iter(files.iter().flat_map(|file| file.ancestors().skip(1)));
        let read = |directory: &Path| Some((directory.to_owned(), documents(&file_in(directory)?).pop()?));
        let all = BTreeMap::from_iter(directories.into_iter().filter_map(read));
        let mut patches = BTreeSet::new();
        let mut resources = BTreeSet::new();
        for (directory, own) in &all {
            patches.extend(patch_entries(own).filter_map(|entry| patch_file(directory, entry)));
            resources.extend(parts(directory, own));
        }
        Self { all, patch_files: &patches - &resources }
    }

    pub fn is_patch(&self, file: &Path) -> bool {
        self.patch_files.contains(file)
    }

    /// Keeps the kustomizations in or below these paths, each with everything that it is built from.
    pub fn within(self, paths: &[PathBuf]) -> Builds {
        let roots = Vec::from_iter(paths.iter().filter_map(|path| path.canonicalize().ok()));
        let inside = self.all.iter().filter(|(it, _)| roots.iter().any(|root| it.starts_with(root)));
        Builds(
            inside
                .map(|(directory, own)| (directory.clone(), own.clone(), self.built_from(directory)))
                .collect(),
        )
    }

    fn built_from(&self, directory: &Path) -> BTreeSet<PathBuf> {
        let mut seen = BTreeSet::new();
        let mut pending = vec![directory.to_owned()];
        while let Some(path) = pending.pop() {
            if seen.insert(path.clone()) {
                pending.extend(self.all.get(&path).into_iter().flat_map(|own| parts(&path, own)));
            }
        }
        seen
    }
}

/// Each kustomization after its directory, with the files and directories that it is built from.
pub struct Builds(Vec<(PathBuf, Value, BTreeSet<PathBuf>)>);

impl Builds {
    /// By file: the namespace that it is built into. A build that shares a file with one for another namespace
    /// gives none, so that its objects still find each other.
    pub fn namespaces(&self) -> BTreeMap<PathBuf, String> {
        let all = Vec::from_iter(
            self.0.iter().filter_map(|(at, own, files)| Some((at, json::text(own, "/namespace")?, files))),
        );
        let is_outermost =
            |at: &PathBuf| all.iter().all(|(other, _, files)| *other == at || !files.contains(at));
        let outermost = Vec::from_iter(all.iter().filter(|(at, ..)| is_outermost(at)));
        let mut found = BTreeMap::new();
        for (_, namespace, files) in &outermost {
            if outermost.iter().all(|(_, other, theirs)| other == namespace || theirs.is_disjoint(files)) {
                found.extend(files.iter().map(|file| (file.clone(), namespace.to_string())));
            }
        }
        found
    }

    pub fn patches(&self) -> Vec<Patch> {
        let mut patches = Vec::new();
        for (directory, own, files) in &self.0 {
            // A component changes whatever includes it.
            let includers =
                self.0.iter().filter(|(.., theirs)| own["kind"] == "Component" && theirs.contains(directory));
            let files =
                Rc::new(BTreeSet::from_iter(includers.flat_map(|(.., theirs)| theirs).chain(files).cloned()));
            let mut add =
                |target, fields, body| patches.push(Patch { files: files.clone(), target, fields, body });
            for entry in patch_entries(own) {
                let inline =
                    || serde_saphyr::from_multiple(json::text(entry, "/patch").or(entry.as_str())?).ok();
                for body in
                    patch_file(directory, entry).map(|it| documents(&it)).or_else(inline).unwrap_or_default()
                {
                    let named =
                        || serde_json::json!({"kind": body["kind"], "name": body["metadata"]["name"]});
                    add(entry.get("target").cloned().unwrap_or_else(named), fields_of(&body), body);
                }
            }
            for target in json::items(own, "/replacements").iter().flat_map(|it| json::items(it, "/targets"))
            {
                let paths = json::items(target, "/fieldPaths").iter().filter_map(Value::as_str);
                add(
                    target["select"].clone(),
                    paths.map(|it| format!("/{}", it.replace('.', "/"))).collect(),
                    Value::Null,
                );
            }
        }
        patches
    }
}

/// The documents of a file. There are none if it does not parse, because kustomize would not build it either.
fn documents(file: &Path) -> Vec<Value> {
    let text = text::read(file, MAX_INPUT_BYTES).ok();
    text.and_then(|text| serde_saphyr::from_multiple(&text.content).ok()).unwrap_or_default()
}

fn parts(directory: &Path, kustomization: &Value) -> Vec<PathBuf> {
    let entries =
        ["/resources", "/bases", "/components"].iter().flat_map(|it| json::items(kustomization, it));
    entries.filter_map(|entry| directory.join(entry.as_str()?).canonicalize().ok()).collect()
}

fn patch_entries(kustomization: &Value) -> impl Iterator<Item = &Value> {
    PATCH_LISTS.iter().flat_map(|list| json::items(kustomization, list))
}

fn patch_file(directory: &Path, entry: &Value) -> Option<PathBuf> {
    directory
        .join(json::text(entry, "/path").or(entry.as_str())?)
        .canonicalize()
        .ok()
        .filter(|it| it.is_file())
}

/// The JSON Pointers to the fields that a patch sets. In a custom resource, a patch replaces a list as a whole.
fn fields_of(body: &Value) -> Vec<String> {
    let operations = json::items(body, "").iter().filter_map(|it| json::text(it, "/path"));
    let mut fields = Vec::from_iter(operations.map(str::to_owned));
    let mut pending = Vec::from_iter(body.get("spec").map(|spec| ("/spec".to_owned(), spec)));
    while let Some((pointer, value)) = pending.pop() {
        match value.as_object() {
            Some(map) => pending.extend(map.iter().map(|(key, inner)| (format!("{pointer}/{key}"), inner))),
            None => fields.push(pointer),
        }
    }
    fields
}
