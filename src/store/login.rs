//! Credentials that have to be fetched: from a login plugin, which kube would run three times and never
//! for a renewal, or from a token file.

use std::io::{ErrorKind, IsTerminal};
use std::process::{Command, Stdio};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

use crate::object::json;

/// A pod's token is replaced in its file.
const TOKEN_FILE_LIFETIME: Duration = Duration::from_secs(60);

pub(super) struct Login {
    /// The user's credentials, complete so that kube has nothing left to fetch.
    pub user: AuthInfo,
    pub expiry: Option<Timestamp>,
    /// Logging in again may give other credentials.
    pub is_renewable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl Login {
    /// As in kubectl, a token file comes before a token, and any credentials before a plugin.
    pub fn new(mut user: AuthInfo, is_unattended: bool) -> Result<Self, String> {
        let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
        let mut exec = user.exec.take();
        if user.token.is_some() || user.username.is_some() || has_certificate {
            exec = None;
        }
        let status = match (user.token_file.take(), exec) {
            (Some(path), _) => match std::fs::read_to_string(&path) {
                Ok(text) => Some(Status {
                    token: Some(text.trim().to_owned()),
                    expiration_timestamp: Timestamp::now().checked_add(TOKEN_FILE_LIFETIME).ok(),
                    ..Status::default()
                }),
                Err(_) if user.token.is_some() => None,
                Err(error) => return Err(format!("cannot read the token file {path}: {error}")),
            },
            (None, exec) => exec.map(|exec| run(&exec, is_unattended)).transpose()?,
        };
        let is_renewable = status.is_some();
        let status = status.unwrap_or_default();
        let encoded = |pem: Option<String>| Some(json!(ByteString(pem?.into())).as_str()?.to_owned());
        user.token = status.token.map(Into::into).or(user.token);
        user.client_certificate_data =
            encoded(status.client_certificate_data).or(user.client_certificate_data);
        user.client_key_data = encoded(status.client_key_data).map(Into::into).or(user.client_key_data);
        // The client panics on a token that no header can carry.
        if json::text(&json!(user), "/token").is_some_and(|token| http::HeaderValue::from_str(token).is_err())
        {
            return Err("the token has a line break or a control character".into());
        }
        // An expiry time that has already passed would make every request log in again.
        Ok(Self {
            user,
            expiry: status.expiration_timestamp.filter(|it| *it > Timestamp::now()),
            is_renewable,
        })
    }
}

fn run(exec: &ExecConfig, is_unattended: bool) -> Result<Status, String> {
    let program = exec.command.as_deref().ok_or("the kubeconfig's exec entry has no command")?;
    let can_ask = !is_unattended && std::io::stdin().is_terminal();
    let is_interactive = can_ask && exec.interactive_mode != Some(ExecInteractiveMode::Never);
    if !can_ask && exec.interactive_mode == Some(ExecInteractiveMode::Always) {
        return Err(format!("the login plugin {program} requires a terminal (interactiveMode: Always)"));
    }
    let mut spec = json!({"interactive": is_interactive});
    exec.cluster.iter().for_each(|cluster| spec["cluster"] = json!(cluster));
    let request = json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": spec});
    let variables = exec.env.iter().flatten().filter_map(|it| it.get("name").zip(it.get("value")));
    let mut command = Command::new(program);
    command.args(exec.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", request.to_string());
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() });
    command.stderr(if is_unattended { Stdio::null() } else { Stdio::inherit() });
    let output = command.output().map_err(|error| match &exec.install_hint {
        Some(hint) if error.kind() == ErrorKind::NotFound => {
            format!("the login plugin {program} was not found. {}", hint.trim())
        }
        _ => format!("cannot run the login plugin {program}: {error}"),
    })?;
    if !output.status.success() {
        return Err(format!("the login plugin {program} failed ({})", output.status));
    }
    #[derive(Deserialize)]
    struct Credential {
        status: Status,
    }
    // A parser's error would quote the credentials.
    let status = serde_saphyr::from_slice::<Credential>(&output.stdout).ok().map(|it| it.status);
    let status = status.filter(|it| it.token.is_some() || it.client_key_data.is_some());
    status.ok_or_else(|| {
        format!("the login plugin {program} printed no ExecCredential with a token or a certificate")
    })
}
