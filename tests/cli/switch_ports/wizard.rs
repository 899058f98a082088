//! `switch-port set` on a terminal.

use super::rack::*;
use crate::support::*;

#[test]
fn the_questions_lead_to_a_trunk_within_the_limit() {
    let rack = Rack::new();
    rack.limit("500-599");
    rack.host(1, "available").create();
    rack.host(2, "available").create();
    let mut terminal = rack.prepare("set").pty();
    terminal.expect("Which host?").expect("h2").key(Key::Down).line("");
    terminal.expect("Which NICs?").expect("Eth2/2").key(Key::Down).send(" ").line("");
    terminal.expect("Allowed VLANs: 500-599").line("50").expect("Outside the allowed VLANs").line("0");
    terminal.expect("Tagged VLANs").line("510-512");
    terminal.expect("Apply these changes?").line("y").wait().success();
    let row = rack.row("h2", "eno2");
    assert_eq!((&row["native"], &row["tagged"]), (&json!(500), &json!("510-512")));
    assert_eq!(rack.interfaces("h1"), Value::Null);
}

#[test]
fn a_limit_that_narrows_while_the_prompt_is_open_applies() {
    let rack = Rack::new();
    rack.host(1, "available").create();
    let mut terminal = rack.prepare("set h1 --nic eno2 --vlan 1450").pty();
    terminal.expect("Apply these changes?");
    rack.limit("1400-1409");
    terminal
        .line("y")
        .wait()
        .code(1)
        .stderr_has("since the preview")
        .stderr_has("may not use")
        .stderr_has("1450, because");
    assert_eq!((rack.interfaces("h1"), rack.list(ATTACHMENT)), (Value::Null, vec![]));
}
