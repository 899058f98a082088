//! The etcd and kube-apiserver processes behind a lab.

use std::fs;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::tools::tools;

/// Cleans up when its standard input closes, which happens however the test process ends.
/// The server's own generated key also signs service-account tokens, which saves needing openssl.
const SUPERVISOR: &str = r#"
cd "$DIR" || exit
"$ETCD" --data-dir etcd --unsafe-no-fsync --max-request-bytes 8000000 \
  --listen-client-urls "$STORE_URL" --advertise-client-urls "$STORE_URL" \
  --listen-peer-urls http://127.0.0.1:0 </dev/null >etcd.log 2>&1 &
etcd=$!
"$APISERVER" --etcd-servers "$STORE_URL" --cert-dir certs --bind-address 127.0.0.1 \
  --advertise-address 127.0.0.1 --secure-port "$PORT" --endpoint-reconciler-type none \
  --service-cluster-ip-range 127.99.0.0/24 --service-account-issuer https://localhost \
  --service-account-key-file certs/apiserver.key --service-account-signing-key-file certs/apiserver.key \
  --token-auth-file tokens.csv --authorization-mode RBAC --enable-priority-and-fairness=false \
  </dev/null >apiserver.log 2>&1 &
apiserver=$!
trap : HUP INT TERM
read -r _
kill -9 "$etcd" "$apiserver"
wait
cd / && rm -rf "$DIR"
"#;

/// Both servers, on loopback. They and their folder go when this is dropped or the process dies.
pub struct Servers {
    pub dir: PathBuf,
    pub url: String,
    pub token: String,
    pub etcd_port: u16,
    supervisor: Child,
}

impl Servers {
    /// Starts them, without waiting for them to answer.
    pub fn spawn() -> Self {
        let tools = tools();
        let dir = tempfile::Builder::new().prefix("netplan-lab-").tempdir().unwrap().keep();
        let token = format!("{:032x}", fastrand::u128(..));
        fs::write(dir.join("tokens.csv"), format!("{token},admin,1,system:masters\n")).unwrap();
        let [etcd_port, port] = free_ports();
        let supervisor = Command::new("/bin/sh")
            .args(["-c", SUPERVISOR])
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            // Collecting less often saves much processor time. The benchmark keeps Go's default.
            .env("GOGC", if cfg!(debug_assertions) { "400" } else { "100" })
            .env("DIR", &dir)
            .env("ETCD", &tools.etcd)
            .env("APISERVER", &tools.apiserver)
            .env("STORE_URL", format!("http://127.0.0.1:{etcd_port}"))
            .env("PORT", port.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // A signal to the tests' process group must leave it alive to clean up.
            .process_group(0)
            .spawn()
            .expect("/bin/sh starts");
        Self { dir, url: format!("https://127.0.0.1:{port}"), token, etcd_port, supervisor }
    }

    pub fn certificate(&self) -> PathBuf {
        self.dir.join("certs/apiserver.crt")
    }

    /// Whether another process took a port between its choice and its use.
    pub fn lost_a_port(&self) -> bool {
        self.logs().contains("address already in use")
    }

    /// The last lines of both logs.
    pub fn logs(&self) -> String {
        let tail = |name| {
            let log = fs::read_to_string(self.dir.join(name)).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            format!("--- {name}\n{}\n", lines[lines.len().saturating_sub(20)..].join("\n"))
        };
        tail("etcd.log") + &tail("apiserver.log")
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        // `wait` closes the supervisor's standard input first.
        let _ = self.supervisor.wait();
    }
}

/// Distinct loopback ports that were free a moment ago.
pub fn free_ports<const N: usize>() -> [u16; N] {
    [(); N]
        .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
        .each_ref()
        .map(|listener| listener.local_addr().unwrap().port())
}
