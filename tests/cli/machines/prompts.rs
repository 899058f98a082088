//! `claim` on a terminal.

use super::*;

#[test]
fn the_walk_through_ends_with_a_command_that_does_the_same() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).create();
    site.machine("edge", "first", &[nic_without_ip()]).create();
    site.machine("edge", "second", &[nic_without_ip()]).create();
    let mut terminal = line(&site, "claim").pty();
    terminal.expect("Which Machines or claims").key(Key::Down).key(Key::Space).key(Key::Enter);
    terminal
        .expect("11 free")
        .key(Key::Enter)
        .expect("the next free address (")
        .expect("Apply these changes?")
        .line("y");
    let command = format!("claim second -n {} --nic 0 --pool nodes", site.namespace);
    terminal.wait().success().stderr_has(&format!("kubectl netplan {command}"));
    assert_eq!(
        (site.claimed_ip("second-0-0"), site.devices("first")),
        (Some(site.ip(0, 20)), json!([nic_without_ip()]))
    );
    without_writes(&site, &command).success().stdout_has("unchanged");
}

#[test]
fn an_address_is_checked_as_it_is_typed() {
    let site = edge();
    site.machine("edge", "owner", &[static_nic(&site.cidr(0, 5))]).create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let mut terminal = line(&site, "claim m").pty();
    terminal
        .expect("Type a static address")
        .line("Type")
        .expect("Address:")
        .send(&site.ip(0, 5))
        .expect("add the prefix length");
    terminal.send("/24").expect("static address of Machine").key(Key::Enter).expect("press Esc to cancel");
    // Down highlights the verdict, which must not become the answer.
    terminal.send("\x7f\x7f\x7f\x7f6/24").expect(" ✓").key(Key::Down).key(Key::Enter);
    terminal
        .expect("Gateway:")
        .line(&site.ip(0, 1))
        .expect("Name servers:")
        .key(Key::Enter)
        .expect("Apply these changes?")
        .line("y");
    terminal.wait().success();
    assert_eq!(
        site.devices("m"),
        json!([merged(static_nic(&site.cidr(0, 6)), json!({"gateway4": site.ip(0, 1)}))])
    );
}

#[test]
fn leaving_before_the_confirmation_writes_nothing() {
    let site = edge();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let proxy = site.proxy(|_| Fault::Pass);
    for (words, prompt) in [("claim", "Type a static address"), ("claim m --dhcp", "Apply these changes?")] {
        for (key, status) in [(Key::Esc, 1), (Key::CtrlC, 130)] {
            line(&site, words)
                .kubeconfig(&proxy.kubeconfig)
                .pty()
                .expect(prompt)
                .key(key)
                .wait()
                .code(status);
        }
    }
    line(&site, "claim m --dhcp")
        .kubeconfig(&proxy.kubeconfig)
        .pty()
        .expect("Apply these changes?")
        .key(Key::Enter)
        .wait()
        .code(1);
    assert!(proxy.writes().is_empty());
}

#[test]
fn the_template_is_offered_afterwards() {
    let site = edge();
    let group = site.machine_deployment("edge", "workers", 1, &[dhcp_nic(), nic_without_ip()]).create();
    site.machine("edge", "m", &[dhcp_nic(), nic_without_ip()]).in_group(&group).create();
    let mut terminal = line(&site, "claim").pty();
    terminal.expect("No IP").line("No IP").expect("Apply these changes?").line("y");
    terminal
        .expect("New Machines of MachineDeployment workers will wait too")
        .line("y")
        .expect("1 Machine will be replaced")
        .expect("Apply these changes?")
        .line("y");
    terminal.wait().success();
    assert_eq!(names(&site, "VSphereMachineTemplate").len(), 2);
}

#[test]
fn a_silent_controller_is_asked_about_while_stdin_is_a_pipe() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).touched().create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let mut terminal =
        line(&site, "claim --from-csv - --timeout 1s").stdin("machine,address,pool\nm,,nodes\n").pty();
    terminal
        .expect("Apply these changes?")
        .line("y")
        .expect("Allocate the address without the IPAM controller?")
        .line("y")
        .wait()
        .success();
    assert_eq!(site.claimed_ip("m-0-0"), Some(site.ip(0, 20)));
}

#[test]
fn an_address_that_is_taken_while_the_question_is_open_is_not_given() {
    let site = edge();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let mut terminal =
        line(&site, &format!("claim m --address {} --gateway {}", site.cidr(0, 5), site.ip(0, 1))).pty();
    terminal.expect("Apply these changes?");
    site.machine("edge", "quicker", &[static_nic(&site.cidr(0, 5))]).create();
    terminal.line("y").wait().code(1).stderr_has("since the preview").stderr_has("quicker");
    assert_eq!(site.devices("m"), json!([nic_without_ip()]));
}

#[test]
fn the_default_is_the_first_fix_of_status() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).create();
    site.machine("edge", "peer", &[dhcp_nic()]).booted(&[&site.ip(4, 7)]).create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let first = findings(&site)[0]["fixes"][0].clone();
    assert!(text(&first).ends_with("--dhcp"), "{first}");
    let mut terminal = line(&site, "claim m").pty();
    terminal.expect("Type a static address").key(Key::Enter).expect("Apply these changes?").line("y");
    terminal.wait().success().stderr_has(text(&first));
}

#[test]
fn a_long_preview_is_summed_up_above_the_question() {
    let site = edge();
    site.pool("nodes", 0, 10, 20).create();
    site.machines("edge", "m", 6, &[nic_without_ip()]);
    let outcome = run(&site, "claim m-000 --dhcp");
    outcome.code(1).stderr_lacks("Summary:");
    let outcome = run(&site, "claim --all --pool nodes");
    let last = outcome.stderr.lines().take_while(|line| !line.starts_with("error")).last().unwrap();
    assert!(last.starts_with("Summary: 6 objects patched, 6 addresses allocated, in context "), "{outcome}");
    assert!(last.ends_with(". 6 Machines will boot."), "{outcome}");
}
