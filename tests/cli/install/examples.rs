//! The whole output of the reading commands on the manual's example site.

use crate::support::*;

#[test]
fn the_reading_commands_print_their_snapshots() {
    for (name, command) in [
        ("site_status", "status"),
        ("site_check", "check"),
        ("site_pools", "pools -o wide"),
        ("site_addresses", "addresses -o wide"),
    ] {
        let mut words = Vec::from_iter(command.split(' '));
        words.extend(["-f", "docs/examples/site.yaml", "--local"]);
        netplan(&words).matches_snapshot(name);
    }
}
