//! What the real controllers rendered, from the files in `recorded/`.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::objects::Objects;
use crate::stand_ins::Provider;

#[derive(Deserialize)]
pub struct Recording {
    pub name: String,
    pub objects: Objects,
    rendered: String,
}

impl Recording {
    pub fn all(provider: Provider) -> Vec<Recording> {
        let file = match provider {
            Provider::VSphere => "capv.jsonl",
            Provider::Metal3 => "capm3.jsonl",
            Provider::Proxmox => "capmox.jsonl",
        };
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guest/recorded").join(file);
        let lines = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The rendered network data, without the host name and the other metadata that CAPV puts beside it.
    pub fn data(&self) -> Value {
        let data: Value = serde_saphyr::from_str(&self.rendered).unwrap();
        data.get("network").map_or(data.clone(), |network| json!({"network": network}))
    }
}

/// vCenter chooses these, and CAPV may render a MAC address before it reports it on the VSphereVM.
fn without_vsphere_macs(mut data: Value) -> Value {
    let ethernets = data.pointer_mut("/network/ethernets").and_then(Value::as_object_mut);
    for (_, ethernet) in ethernets.into_iter().flatten().filter(|(key, _)| key.starts_with("id")) {
        ethernet["match"] = Value::Null;
    }
    data
}

#[test]
fn the_stand_ins_render_what_the_real_controllers_rendered() {
    let mut differences = Vec::new();
    for provider in Provider::ALL {
        let recordings = Recording::all(provider);
        assert!(recordings.len() >= 15, "{provider} has only {} recordings", recordings.len());
        for recording in recordings {
            let name = &recording.name;
            let real = without_vsphere_macs(recording.data());
            match provider.render(&recording.objects).map(without_vsphere_macs) {
                Ok(data) if data == real => {}
                Ok(data) => {
                    differences.push(format!("{provider} {name}\n  real:     {real}\n  stand-in: {data}"))
                }
                Err(refusal) => differences.push(format!("{provider} {name}: refused, as {}", refusal.0)),
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
