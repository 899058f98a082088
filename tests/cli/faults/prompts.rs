//! A command runs exactly what its preview showed, whatever changes while the prompt is open.

use super::*;

/// Confirms the prompt once `meanwhile` has run, and returns the outcome with the writes that followed.
fn confirm_after(site: &Site, words: &str, meanwhile: impl Fn(&Site)) -> (Outcome, Vec<Request>) {
    let proxy = site.proxy(|_| Fault::Pass);
    let mut terminal = line(site, words.trim_end_matches(" -y")).kubeconfig(&proxy.kubeconfig).pty();
    terminal.expect("Apply these changes?");
    meanwhile(site);
    (terminal.line("y").wait(), proxy.writes())
}

#[test]
fn no_command_writes_once_its_preview_is_out_of_date() {
    for_every_command(|site, scenario, words| {
        let (outcome, writes) = confirm_after(site, words, scenario.overtake);
        outcome.code(1).stderr_has("since the preview");
        assert!(writes.is_empty(), "{writes:?}\n{outcome}");
    });
}

#[test]
fn every_command_goes_on_after_a_change_that_does_not_bear_on_it() {
    for_every_command(|site, scenario, words| {
        let meanwhile = |site: &Site| {
            site.pool("unrelated", 7, 10, 20).create();
            if let Some((kind, name)) = scenario.patches {
                site.patch(kind, name, json!({"metadata": {"labels": {"touched": "meanwhile"}}}));
            }
        };
        confirm_after(site, words, meanwhile).0.success();
        assert_finished(site, scenario, words);
    });
}

#[test]
fn a_static_address_over_which_a_pool_has_grown_is_not_left_unallocated() {
    let site = edge_on(Lab::tidy());
    site.pool("nodes", 0, 10, 20).create();
    site.machine("edge", "m", &[nic_without_ip()]).create();
    let grow = |site: &Site| {
        run(site, &format!("grow-pool nodes {} -y", site.range(0, 50, 60))).success();
    };
    let words = format!("claim m --address {} --gateway {}", site.cidr(0, 50), site.ip(0, 1));
    let (outcome, writes) = confirm_after(&site, &words, grow);
    outcome.code(1).stderr_has("since the preview");
    assert!(writes.is_empty(), "{writes:?}");
}

#[test]
fn an_address_that_is_reserved_meanwhile_for_another_reason_is_refused() {
    let site = edge_on(Lab::tidy());
    site.pool("nodes", 0, 10, 20).create();
    let reserve = |reason| format!("reserve --pool nodes --address {} --reason {reason} -y", site.ip(0, 15));
    let rival = |site: &Site| {
        run(site, &reserve("printer")).success();
    };
    confirm_after(&site, &reserve("NFS"), rival).0.code(1).stderr_has("printer");
}

#[test]
fn sigterm_at_a_prompt_restores_the_terminal() {
    let site = Site::new();
    site.pool("nodes", 0, 10, 20).create();
    let pid = site.file("pid", "");
    let script =
        format!("sh -c 'echo $$ >{pid}; exec kubectl-netplan reserve --pool nodes --reason x'; stty -a");
    let mut terminal = site.shell(&script).pty();
    terminal.expect("Apply these changes?");
    site.shell(&format!("kill -TERM $(cat {pid})")).run().success();
    terminal.wait().stderr_has(" icanon").stderr_has(" echo ");
}
