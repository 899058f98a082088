//! What `byo-endpoint` and `template` need to know about a kind of control plane.

use serde_json::Value;

use super::endpoint::{EndpointSpec, ServedBy};
use crate::advice::Result;
use crate::inventory::{ControlPlane, Host};
use crate::object::{Edit, Key, Object};

pub trait ControlPlaneProvider: Sync {
    fn read(&self, plane: &Value) -> ControlPlane;

    /// Where it may name its machine template. The contract has these, in v1beta2 and in v1beta1.
    fn template_references(&self) -> &'static [&'static str] {
        &["/spec/machineTemplate/spec/infrastructureRef", "/spec/machineTemplate/infrastructureRef"]
    }

    /// Writes every copy of the endpoint, in place of `previous`.
    fn set_endpoint(
        &self,
        plane: &Object,
        to: EndpointSpec,
        served_by: ServedBy,
        previous: Option<Host>,
    ) -> Result<Edit>;

    /// The paths of the files of a control plane, or of its template in a class, that cannot be searched.
    fn opaque_files<'a>(&self, document: &'a Value) -> Vec<&'a str>;
}

/// Nothing for a kind that has no provider.
pub fn read_control_plane(key: &Key, document: &Value) -> Option<ControlPlane> {
    Some(super::control_plane(&key.kind)?.read(document))
}
