//! What a NIC of a machine or a template becomes when a user changes it. `claim`, `template` and the fixes
//! that `status` prints all build it here.

mod edit;
mod gateway;
mod intent;
pub mod limits;
mod offers;
mod settings;
mod wait_reason;

pub use edit::{Addressing, NicEdit, check_has_address, unread_values};
pub use gateway::GatewayChoice;
pub use intent::{Dhcp, Intent, IpConfiguration, NicName, ambiguous};
pub use settings::{describe, no_ip};
pub use wait_reason::{WaitReason, slot_wait_reason};
