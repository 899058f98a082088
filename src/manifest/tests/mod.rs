mod editing;
mod properties;
mod reading;

use super::*;
use crate::text;

const HEAD: &str = "apiVersion: v1\nkind: A\n";

pub fn read_paths(paths: &[std::path::PathBuf]) -> Result<Manifests, ManifestError> {
    let is_ours = |_: Option<&str>, kind: &str| kind == "A";
    Manifests::read(&Sources { paths, is_recursive: false, kustomizations: &[], is_ours })
}

fn try_read(texts: &[&str]) -> Result<Manifests, ManifestError> {
    let mut manifests = Manifests::default();
    for text in texts {
        let text = text::decode(text.as_bytes()).unwrap();
        manifests.add(load::load("site.yaml".into(), text)?);
    }
    Ok(manifests)
}

fn read(text: &str) -> Manifests {
    try_read(&[text]).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn values(manifests: &Manifests) -> Vec<Value> {
    manifests.objects().map(|(_, json)| serde_json::from_str(json).unwrap()).collect()
}

fn rendered(manifests: &Manifests, format: Format) -> String {
    String::from_utf8(manifests.render(format).unwrap()).unwrap()
}
