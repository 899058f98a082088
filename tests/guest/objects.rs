//! The Kubernetes objects of one machine, as JSON.

use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Default, Deserialize)]
pub struct Objects(pub Vec<Value>);

impl Objects {
    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |object| object["kind"] == kind)
    }

    /// The first object of the kind, which must exist.
    pub fn first(&self, kind: &str) -> &Value {
        self.of_kind(kind).next().unwrap_or_else(|| panic!("there is no {kind}"))
    }

    pub fn find(&self, kind: &str, name: &str) -> Option<&Value> {
        self.of_kind(kind).find(|object| name_of(object) == name)
    }

    /// The IPAddress that Metal3's IPClaim or Cluster API's IPAddressClaim of this name refers to.
    pub fn address_of_claim(&self, name: &str) -> &Value {
        let reference = match self.find("IPClaim", name) {
            Some(claim) => &claim["status"]["address"],
            None => {
                let claim = self.find("IPAddressClaim", name);
                &claim.unwrap_or_else(|| panic!("there is no claim {name}"))["status"]["addressRef"]
            }
        };
        let address = self.find("IPAddress", text(&reference["name"]));
        address.unwrap_or_else(|| panic!("claim {name} has no IPAddress"))
    }

    /// The objects as they were before any address was claimed.
    pub fn without_allocations(&self) -> Objects {
        let is_allocation =
            |object: &Value| ["IPAddress", "IPAddressClaim", "IPClaim"].contains(&text(&object["kind"]));
        Objects(self.0.iter().filter(|object| !is_allocation(object)).cloned().collect())
    }

    pub fn manifest(&self) -> String {
        self.0.iter().map(|object| format!("---\n{object}\n")).collect()
    }
}

pub fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// A string field, which is empty if it is absent, as in Go.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list field, which is empty if it is absent.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Sets a field, unless the value is null, an empty string or an empty list.
pub fn set_unless_empty(object: &mut Value, key: &str, value: impl Into<Value>) {
    let value = value.into();
    if !(value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty)) {
        object[key] = value;
    }
}
