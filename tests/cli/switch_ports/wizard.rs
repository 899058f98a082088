//! `switch-port set` and `clear` on a terminal.

use super::ironcore;
use super::rack::*;
use crate::support::*;

#[test]
fn the_questions_lead_to_a_trunk_within_the_limit() {
    let rack = Rack::alone();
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
    let rack = Rack::alone();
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

#[test]
fn several_hosts_are_set_and_cleared_at_the_prompts() {
    let rack = Rack::new();
    rack.host(1, "available").create();
    rack.host(2, "available").create();
    let choose_both = |line: &str| {
        let mut terminal = rack.prepare(line).pty();
        terminal.expect("Several hosts").key(Key::Down).key(Key::Down).line("");
        terminal.expect("Which hosts?").send(" ").key(Key::Down).send(" ").line("");
        terminal.expect("Which NICs?").expect("several ports").key(Key::Down).send(" ").line("");
        terminal
    };
    let natives = || ["h1", "h2"].map(|host| rack.row(host, "eno2")["native"].take());
    let mut terminal = choose_both("set");
    terminal.expect("native").line("120").expect("Tagged VLANs").line("");
    terminal.expect("Apply these changes?").line("y").wait().success();
    assert_eq!(natives(), [120, 120]);
    choose_both("clear").expect("Apply these changes?").line("y").wait().success();
    assert_eq!(natives(), [Value::Null, Value::Null]);
}

#[test]
fn the_prompts_offer_the_known_switches_and_their_free_ports_and_can_shut_a_port() {
    let (rack, fabric) = ironcore::with_fabric(Rack::alone(), "available");
    ironcore::interface(&fabric, "p4", "leaf", "Ethernet1/4").create();
    let mut terminal = rack.prepare("set h1 --nic eno4").pty();
    terminal.expect("Which switch is eno4 of h1 cabled to?").expect("leaf").line("");
    terminal.expect("Which port of that switch?").expect("> Ethernet1/4").line("");
    terminal.expect("Only record the cabling").line("shut");
    terminal.expect("Apply these changes?").line("y").wait().success();
    assert_eq!(ironcore::spec(&fabric, "p4")["adminState"], "Down");
}

#[test]
fn a_port_name_is_checked_at_its_own_question() {
    let rack = Rack::alone();
    rack.host(1, "available").create();
    let mut terminal = rack.prepare("set h1 --nic eno4").pty();
    terminal.expect("Which switch").expect(&rack.mac(0, 0)).line("");
    terminal.expect("Which port").line("Eth1/2").expect("already cabled to eno2").line("0");
    terminal.expect("Only record the cabling").line("only");
    terminal.expect("Apply these changes?").line("y").wait().success();
    assert_eq!(rack.row("h1", "eno4")["port"], "Eth1/20");
}
