//! A user who does only what the messages say gets through the tutorial's example.

use super::Repository;

const EDGE: &str = include_str!("../../../docs/examples/tutorial/edge.yaml");
const SHOP: &str = include_str!("../../../docs/examples/tutorial/shop.yaml");

#[test]
fn one_printed_command_fixes_all_waiting_nics_of_a_template() {
    let repository = Repository::of(&[("edge.yaml", EDGE)]);
    let command = "template machinedeployment/edge-workers -n prod --nic 0 --nic 1 -f .";
    let advice = "add --pool POOL, --dhcp or --no-ip after each NIC number";
    repository.run("check -f .").stdout_has(advice).stdout_has(command);

    let completed = command.replace("--nic 0", "--nic 0 --pool nodes").replace("--nic 1", "--nic 1 --no-ip");
    repository.run(&format!("{completed} --in-place")).success();
    repository.run("check -f .").success().stdout_lacks("template-unaddressed");
}

#[test]
fn a_template_command_that_leaves_a_nic_waiting_is_told_to_add_that_nic() {
    let repository = Repository::of(&[("edge.yaml", EDGE)]);
    repository
        .run("template md/edge-workers --nic 0 --pool nodes -f .")
        .code(1)
        .stderr_has("in the same command, with --nic 1 followed by --pool POOL, --dhcp or --no-ip")
        .stderr_lacks("netplan template");
    repository.run("template md/edge-workers --nic 0 --pool nodes --nic 1 --no-ip -f .").success();
}

#[test]
fn a_nic_whose_pool_is_blocked_by_an_endpoint_variable_leads_to_byo_endpoint() {
    let repository = Repository::of(&[("edge.yaml", EDGE), ("shop.yaml", SHOP)]);
    let command = "claim edge-worker-0 -n prod --nic 0 -f .";
    repository.run("status -f .").stdout_has(&format!("run it: kubectl netplan {command}"));

    let completed = format!("{command} --pool nodes --in-place");
    repository.run(&completed).code(1).stderr_has("set the endpoint first with the `byo-endpoint` command");
    repository.run("byo-endpoint shop --pool nodes -f . --in-place").success();
    repository.run(&completed).success();
}

#[test]
fn a_name_with_the_wrong_kind_gets_the_right_kind() {
    Repository::of(&[("edge.yaml", EDGE)])
        .run("template vspheremachinetemplate/edge-workers --nic 1 --no-ip -f .")
        .code(1)
        .stderr_has("did you mean machinedeployment/edge-workers?");
}

#[test]
fn a_pool_in_a_file_that_was_left_out_is_asked_for() {
    Repository::of(&[("shop.yaml", SHOP)])
        .run("byo-endpoint shop --pool nodes -f .")
        .code(1)
        .stderr_has("add the file that defines nodes with -f");
}
