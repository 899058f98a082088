//! Writes the edits back to their files: all of them, or none.

use std::fs;
use std::io;
use std::path::Path;

use tempfile::NamedTempFile;

use super::Manifests;
use super::error::ManifestError;
use super::input::Input;
use crate::text;

/// A file's next content and its present one, each ready to take its place.
struct Swap<'a> {
    input: &'a Input,
    path: &'a Path,
    new: NamedTempFile,
    old: NamedTempFile,
}

impl Manifests {
    pub fn check_are_files(&self) -> Result<(), ManifestError> {
        self.inputs.iter().try_for_each(|input| input.regular_file().map(drop))
    }

    /// Gives the names of the files that have changed.
    pub fn write_in_place(&self) -> Result<Vec<&str>, ManifestError> {
        let mut swaps = Vec::new();
        for (index, input) in self.inputs.iter().enumerate() {
            let content = self.render_file(index, input)?;
            if content != input.text.content {
                swaps.push(Swap::prepare(input, &content)?);
            }
        }
        commit(swaps)
    }
}

impl Input {
    fn regular_file(&self) -> Result<&Path, ManifestError> {
        self.path.as_deref().ok_or_else(|| ManifestError::NotAFile { input: self.name.clone() })
    }

    fn unwritable(&self, cause: io::Error, left_changed: &[&str]) -> ManifestError {
        let outcome = match left_changed {
            [] => "no file was changed. Correct the cause, and run the command again".to_owned(),
            names => format!(
                "{} had already been changed, and could not be restored; restore the old content from \
                 version control",
                names.join(", ")
            ),
        };
        ManifestError::Unwritable { input: self.name.clone(), cause, outcome }
    }
}

impl<'a> Swap<'a> {
    fn prepare(input: &'a Input, content: &str) -> Result<Self, ManifestError> {
        let path = input.regular_file()?;
        let unwritable = |cause| input.unwritable(cause, &[]);
        let original = input.text.encode(&input.text.content);
        if fs::read(path).map_err(unwritable)? != original {
            return Err(ManifestError::Overtaken { input: input.name.clone() });
        }
        let present = fs::metadata(path).map_err(unwritable)?;
        let stage = |bytes: &[u8]| text::stage(path, Some(&present), bytes).map_err(unwritable);
        Ok(Self { input, path, new: stage(&input.text.encode(content))?, old: stage(&original)? })
    }
}

fn commit(swaps: Vec<Swap<'_>>) -> Result<Vec<&str>, ManifestError> {
    let mut done: Vec<(&str, &Path, NamedTempFile)> = Vec::new();
    for Swap { input, path, new, old } in swaps {
        if let Err(failure) = new.persist(path) {
            let stuck =
                done.into_iter().filter_map(|(name, path, old)| old.persist(path).err().map(|_| name));
            return Err(input.unwritable(failure.error, &Vec::from_iter(stuck)));
        }
        done.push((&input.name, path, old));
    }
    Ok(done.into_iter().map(|(name, ..)| name).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::manifest::tests::read_paths;
    use crate::object::ItemId;

    const TEXT: &str = "apiVersion: v1\nkind: A\n";

    fn two_edited(directory: &Path) -> Manifests {
        ["a.yaml", "b.yaml"].iter().for_each(|name| fs::write(directory.join(name), TEXT).unwrap());
        let mut manifests = read_paths(&[directory.into()]).unwrap();
        (0..2)
            .for_each(|id| manifests.replace(ItemId(id), &json!({"apiVersion": "v1", "kind": "B"})).unwrap());
        manifests
    }

    #[track_caller]
    fn assert_first_is_untouched(directory: &Path) {
        assert_eq!(fs::read_to_string(directory.join("a.yaml")).unwrap(), TEXT);
        assert_eq!(fs::read_dir(directory).unwrap().count(), 2);
    }

    #[test]
    fn a_file_that_someone_else_has_changed_stops_them_all() {
        let directory = tempfile::tempdir().unwrap();
        let manifests = two_edited(directory.path());
        fs::write(directory.path().join("b.yaml"), "# mine\n").unwrap();
        assert!(matches!(manifests.write_in_place(), Err(ManifestError::Overtaken { .. })));
        assert_first_is_untouched(directory.path());
    }

    #[test]
    fn a_rename_that_fails_undoes_those_before_it() {
        let directory = tempfile::tempdir().unwrap();
        let manifests = two_edited(directory.path());
        let swaps = manifests.inputs.iter().map(|input| Swap::prepare(input, "new").unwrap()).collect();
        let second = directory.path().join("b.yaml");
        fs::remove_file(&second).and_then(|()| fs::create_dir(&second)).unwrap();
        assert!(commit(swaps).unwrap_err().to_string().contains("no file was changed"));
        assert_first_is_untouched(directory.path());
    }
}
