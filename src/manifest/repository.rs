//! Finds the manifests behind `-f` and `-k`, among the other files of a repository.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::Manifests;
use super::error::{ManifestError, Problem};
use super::kustomize::{self, Kustomizations};
use super::limits::MAX_INPUT_BYTES;
use super::load::{Loaded, load};
use crate::text::{self, TextError};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

pub struct Sources<'a> {
    /// Each is a file, a directory (its .yaml, .yml and .json files in name order) or `-`.
    pub paths: &'a [PathBuf],
    pub is_recursive: bool,
    /// Directories to build.
    pub kustomizations: &'a [PathBuf],
    /// Whether a kind, of this API group or of any, is too important to be skipped for a fault in its file.
    pub is_ours: fn(group: Option<&str>, kind: &str) -> bool,
}

impl Manifests {
    pub fn read(sources: &Sources) -> Result<Self, ManifestError> {
        let mut manifests = Self::default();
        let found = sources.paths.iter().map(|path| files(path, sources.is_recursive));
        let found = found.collect::<Result<Vec<_>, _>>()?;
        let kustomizations = Kustomizations::around(found.iter().flatten());
        let mut seen = HashSet::new();
        for (path, files) in sources.paths.iter().zip(&found) {
            let mut has_objects = false;
            let known_skips = manifests.skipped.len();
            for file in files {
                let name = text::input_name(file);
                let is_named = file == path;
                let real = file.canonicalize().ok().filter(|it| it.is_file() && !text::is_stdin(file));
                if real.as_ref().is_some_and(|real| seen.contains(real)) {
                    has_objects = true;
                    continue;
                }
                if real.as_ref().is_some_and(|real| kustomizations.is_patch(real)) {
                    manifests.patch_files.push((name.clone(), is_named));
                    if !is_named {
                        continue;
                    }
                }
                let loaded = if is_named { Some(read(file)?) } else { read_if_manifest(file, sources)? };
                match loaded.filter(|it| it.has_list || !it.objects.is_empty()) {
                    Some(mut loaded) => {
                        has_objects = true;
                        manifests.names_template |= is_named && loaded.unfilled.is_some();
                        seen.extend(real.clone());
                        (loaded.input.file, loaded.input.path) = (file.display().to_string(), real);
                        manifests.add(loaded);
                    }
                    None if kustomize::is_kustomization(file) => {}
                    None => manifests.skip(name, file, sources),
                }
            }
            if !has_objects {
                let has_skips = manifests.skipped.len() > known_skips && path.is_dir();
                let is_overlay = path.is_dir() && kustomize::file_in(path).is_some();
                let aside = match (is_overlay, has_skips) {
                    (true, _) => ", which is a kustomization (use -k to build it),",
                    (_, true) => ", whose files are templates or not manifests,",
                    _ => "",
                };
                return Err(ManifestError::NoObjects { input: text::input_name(path) + aside });
            }
        }
        let builds = kustomizations.within(sources.paths);
        (manifests.patches, manifests.namespaces) = (builds.patches(), builds.namespaces());
        for directory in sources.kustomizations {
            manifests.add(kustomize::build(directory)?);
        }
        Ok(manifests)
    }

    fn skip(&mut self, name: String, file: &Path, sources: &Sources) {
        // Standard input and pipes cannot be read again.
        if file.is_file()
            && !text::is_stdin(file)
            && let Ok(text) = text::read(file, MAX_INPUT_BYTES)
        {
            if is_encrypted_whole(&text.content) {
                self.encrypted_files.push(name.clone());
            } else if names_our_kind(&text.content, sources) {
                self.skipped_texts.insert(name.clone(), text.content);
            }
        }
        self.skipped.push(name);
    }
}

/// Whether the text is what `sops --input-type binary` makes of a file.
fn is_encrypted_whole(text: &str) -> bool {
    #[derive(serde::Deserialize)]
    struct Wrapper {
        data: String,
        sops: Option<serde::de::IgnoredAny>,
    }
    serde_json::from_str::<Wrapper>(text).is_ok_and(|it| it.sops.is_some() && it.data.starts_with("ENC["))
}

fn read(file: &Path) -> Result<Loaded, ManifestError> {
    let input = text::input_name(file);
    match text::read(file, MAX_INPUT_BYTES).and_then(text::Text::lossless) {
        Ok(text) => load(input, text),
        Err(cause) => Err(ManifestError::Unreadable { input, cause }),
    }
}

/// Reads a file, or skips it if it is not a manifest. A broken file is skipped only if it cannot hide an object
/// that matters.
fn read_if_manifest(file: &Path, sources: &Sources) -> Result<Option<Loaded>, ManifestError> {
    let content = || text::read(file, MAX_INPUT_BYTES).map(|text| text.content);
    if is_in_chart(file) && content().is_ok_and(|text| text.contains("{{")) {
        return Ok(None);
    }
    match read(file) {
        Ok(loaded) => Ok(Some(loaded)),
        Err(ManifestError::Invalid { problem: Problem::Template, .. }) => Ok(None),
        Err(error) => match content() {
            Ok(text) if !names_our_kind(&text, sources) => Ok(None),
            Err(TextError::Binary) => Ok(None),
            Err(TextError::Unreadable(cause)) if cause.kind() == ErrorKind::NotFound => Ok(None),
            _ => Err(error),
        },
    }
}

fn is_in_chart(file: &Path) -> bool {
    let file = std::path::absolute(file).unwrap_or_default();
    file.ancestors().any(|it| it.ends_with("templates") && it.with_file_name("Chart.yaml").is_file())
}

/// Whether the text names a kind that the plugin reads. It searches for the words, because the text does not
/// parse.
fn names_our_kind(text: &str, sources: &Sources) -> bool {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"./-".contains(c)));
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let values = |key| HashSet::<_>::from_iter(words.windows(2).filter(|it| it[0] == key).map(|it| it[1]));
    let groups = Vec::from_iter(values("apiVersion").into_iter().map(|it| it.split('/').next()));
    let groups = if groups.is_empty() { vec![None] } else { groups };
    values("kind").iter().any(|kind| groups.iter().any(|group| (sources.is_ours)(*group, kind)))
}

/// The path itself, or a directory's files in name order. Hidden directories are never entered.
fn files(path: &Path, is_recursive: bool) -> Result<Vec<PathBuf>, ManifestError> {
    if text::is_stdin(path) || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let unreadable = |cause: walkdir::Error| ManifestError::Unreadable {
        input: text::input_name(cause.path().unwrap_or(path)),
        cause: TextError::Unreadable(cause.into()),
    };
    candidates_in(path, if is_recursive { usize::MAX } else { 1 })
        .map(|entry| Ok(entry.map_err(unreadable)?.into_path()))
        .collect()
}

/// Whether a directory has manifests that only a recursive read finds.
pub fn has_deeper_files(path: &Path) -> bool {
    !text::is_stdin(path) && candidates_in(path, usize::MAX).flatten().any(|entry| entry.depth() > 1)
}

fn candidates_in(directory: &Path, depth: usize) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> {
    let is_hidden = |entry: &DirEntry| entry.depth() > 0 && entry.file_type().is_dir() && entry.is_hidden();
    let is_candidate = |file: &Path| {
        file.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found == *known)) && !file.is_dir()
    };
    let entries = WalkDir::new(directory).max_depth(depth).sort_by_file_name().into_iter();
    entries
        .filter_entry(move |entry| !is_hidden(entry))
        .filter(move |entry| entry.as_ref().map_or(true, |entry| is_candidate(entry.path())))
}
