//! Stand-ins for the step from a provider's objects to the data that cloud-init reads. They share no code with the
//! plugin, and are pinned by what the real controllers rendered.

mod capm3;
mod capmox;
mod capv;

use serde_json::Value;

use crate::objects::Objects;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Provider {
    VSphere,
    Metal3,
    Proxmox,
}

/// The reason for which a controller renders nothing, so that no guest boots.
#[derive(Debug)]
pub struct Refusal(pub &'static str);

impl Provider {
    pub const ALL: [Provider; 3] = [Provider::VSphere, Provider::Metal3, Provider::Proxmox];

    /// Gives OpenStack's network data for Metal3, and `{"network": ...}` in netplan's format for the others.
    pub fn render(self, objects: &Objects) -> Result<Value, Refusal> {
        match self {
            Provider::VSphere => capv::render(objects),
            Provider::Metal3 => Ok(capm3::render(objects)),
            Provider::Proxmox => capmox::render(objects),
        }
    }
}
