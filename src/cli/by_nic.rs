//! Lets `--nic` be repeated, each time with flags of its own, which clap cannot express.

use std::ffi::OsString;

use clap::Command;

use super::argv::Line;
use crate::advice::{Result, unusable};

const COMMANDS: [&str; 2] = ["claim", "template"];
const PER_NIC_FLAGS: [&str; 12] = [
    "nic",
    "pool",
    "address",
    "dhcp",
    "no_ip",
    "gateway",
    "dns",
    "search",
    "route",
    "remove_route",
    "network",
    "mtu",
];

type Words = Vec<OsString>;

/// Splits a command line into one for the first `--nic` and one for each further `--nic`. Each has only its
/// own NIC's flags, and all the flags that are not about a NIC.
pub fn split(grammar: &Command, words: Words) -> Result<(Words, Vec<Words>)> {
    let line = Line::read(grammar, words.get(1..).unwrap_or_default());
    let count = line.values("nic").count();
    if count < 2 || !COMMANDS.contains(&line.command.get_name()) {
        return Ok((words, Vec::new()));
    }
    // For each word, the NIC that it applies to, counted from 1.
    let mut owners = vec![None; words.len()];
    let mut nic = 0;
    for (flag, span) in line.spans.iter().filter(|(flag, _)| PER_NIC_FLAGS.contains(&flag.get_id().as_str()))
    {
        nic += usize::from(flag.get_id() == "nic");
        if nic == 0 {
            let name = flag.get_long().unwrap_or_default();
            return Err(unusable!(
                "--{name} comes before the first of several --nic flags, so it is unclear which NIC it is \
                 for"
            )
            .hint("Put each NIC's flags after its --nic, as in --nic 0 --pool nodes --nic 1 --no-ip."));
        }
        owners.iter_mut().skip(span.start + 1).take(span.len()).for_each(|owner| *owner = Some(nic));
    }
    let of_nic = |nic| {
        let own = words.iter().zip(&owners).filter(|(_, owner)| owner.is_none_or(|owner| owner == nic));
        own.map(|(word, _)| word.clone()).collect()
    };
    Ok((of_nic(1), (2..=count).map(of_nic).collect()))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn lines(typed: &str) -> Result<Vec<String>> {
        let words = ["netplan"].into_iter().chain(typed.split(' ')).map(Into::into).collect();
        let (first, more) = split(&crate::cli::Cli::command(), words)?;
        let text = |words: Words| words[1..].join(" ".as_ref()).to_string_lossy().into_owned();
        Ok([first].into_iter().chain(more).map(text).collect())
    }

    #[test]
    fn each_nic_gets_the_flags_that_follow_it() {
        assert_eq!(
            lines("claim m --nic 0 --pool a -n --nic --dhcp=6 --nic=1 --no-ip -y").unwrap(),
            ["claim m --nic 0 --pool a -n --nic --dhcp=6 -y", "claim m -n --nic --nic=1 --no-ip -y"]
        );
        assert_eq!(lines("claim m --pool a --nic 0").unwrap(), ["claim m --pool a --nic 0"]);
    }

    #[test]
    fn a_flag_before_the_first_of_several_is_ambiguous() {
        let failure = lines("template md/w --pool a --nic 0 --pool b --nic 1").unwrap_err();
        assert_eq!(
            failure.to_string(),
            "--pool comes before the first of several --nic flags, so it is unclear which NIC it is for"
        );
    }
}
