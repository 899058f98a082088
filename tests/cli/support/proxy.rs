//! A proxy in front of the lab that logs requests and injects faults.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::{Value, json};

use super::api::RUNTIME;
use super::site::Site;

/// How often an idle connection looks whether it is still wanted.
const TICK: Duration = Duration::from_millis(100);
/// Headers that belong to one hop. Every request is forwarded with the administrator's token.
const NOT_FORWARDED: [&str; 6] =
    ["accept-encoding", "authorization", "connection", "content-length", "host", "transfer-encoding"];

/// A request as the proxy received it.
#[derive(Clone, Debug)]
pub struct Request {
    /// Its position in order of arrival, from 0.
    pub index: usize,
    pub method: String,
    /// The path and query.
    pub path: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    /// Whether it would change something; a dry run would not.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.path.contains("dryRun=") && !self.body.contains(r#""dryRun":["All"]"#)
    }

    /// Whether it has this method, and `part` in its path or query.
    pub fn is(&self, method: &str, part: &str) -> bool {
        self.method == method && self.path.contains(part)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

/// What becomes of a request.
pub enum Fault {
    Pass,
    /// Answer with a Status, without forwarding. See [`Fault::status`].
    Reply {
        code: u16,
        message: String,
        headers: Vec<(String, String)>,
    },
    /// Answer with this document, without forwarding.
    Answer(Value),
    /// Close the connection without forwarding.
    Cut,
    /// Let the server act, then close the connection without answering.
    LoseReply,
    /// Neither forward nor answer, until the client gives up.
    Stall,
    /// Close the connection halfway through the first piece of the reply's body.
    CutMidBody,
}

impl Fault {
    pub fn status(code: u16, message: &str) -> Self {
        Self::Reply { code, message: message.into(), headers: Vec::new() }
    }

    /// Adds a header to a [`Fault::status`].
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let Self::Reply { headers, .. } = &mut self else { panic!("only a reply has headers") };
        headers.push((name.into(), value.into()));
        self
    }
}

/// Plain HTTP on loopback, stopped when dropped.
pub struct Proxy {
    /// Leads through the proxy, and defaults to the site's namespace.
    pub kubeconfig: PathBuf,
    pub address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    client: kube::Client,
    decide: Box<dyn Fn(&Request) -> Fault + Send + Sync>,
    log: Mutex<Vec<Request>>,
    stopped: AtomicBool,
    panicked: AtomicBool,
}

impl Site {
    /// Starts a proxy. `decide` runs on each request's own thread, and may use a clone of the site.
    pub fn proxy(&self, decide: impl Fn(&Request) -> Fault + Send + Sync + 'static) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mut kubeconfig = self.lab.kubeconfig(&self.namespace);
        kubeconfig["clusters"][0]["cluster"] = json!({"server": format!("http://{address}")});
        let shared = Arc::new(Shared {
            client: self.client.clone(),
            decide: Box::new(decide),
            log: Mutex::default(),
            stopped: AtomicBool::new(false),
            panicked: AtomicBool::new(false),
        });
        let server = shared.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !server.stopped.load(Ordering::SeqCst))
            {
                let server = server.clone();
                // An error here is a client that went away, which tests bring about on purpose.
                thread::spawn(move || server.serve(&stream));
            }
        });
        Proxy { kubeconfig: self.lab.save_kubeconfig(&kubeconfig), address, shared }
    }
}

impl Proxy {
    /// Every request so far, whatever became of it.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.log.lock().unwrap().clone()
    }

    pub fn writes(&self) -> Vec<Request> {
        self.requests().into_iter().filter(Request::is_write).collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
        assert!(
            thread::panicking() || !self.shared.panicked.load(Ordering::SeqCst),
            "the proxy's closure panicked"
        );
    }
}

impl Shared {
    /// Serves one request per connection, so that a cut touches no other request.
    fn serve(&self, stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut request = read_request(&mut BufReader::new(stream))?;
        {
            let mut log = self.log.lock().unwrap();
            request.index = log.len();
            log.push(request.clone());
        }
        let fault = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| (self.decide)(&request)));
        self.panicked.fetch_or(fault.is_err(), Ordering::SeqCst);
        match fault.unwrap_or(Fault::Cut) {
            Fault::Pass => self.relay(self.forward(&request)?, stream, false),
            Fault::CutMidBody => self.relay(self.forward(&request)?, stream, true),
            Fault::LoseReply => self.forward(&request).map(drop),
            Fault::Cut => Ok(()),
            Fault::Answer(document) => write_json(stream, 200, Vec::new(), &document),
            Fault::Stall => {
                while self.is_wanted(stream)? {
                    thread::sleep(TICK);
                }
                Ok(())
            }
            Fault::Reply { code, message, headers } => {
                let status = json!({
                    "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
                    "code": code, "reason": reason(code), "message": message,
                });
                write_json(stream, code, headers, &status)
            }
        }
    }

    fn forward(&self, request: &Request) -> io::Result<http::Response<Body>> {
        let mut builder = http::Request::builder().method(request.method.as_str()).uri(&request.path);
        for (name, value) in
            request.headers.iter().filter(|(name, _)| !NOT_FORWARDED.contains(&name.as_str()))
        {
            builder = builder.header(name, value);
        }
        let request =
            builder.body(Body::from(request.body.clone().into_bytes())).map_err(io::Error::other)?;
        RUNTIME.block_on(self.client.send(request)).map_err(io::Error::other)
    }

    /// Passes the body on piece by piece, which is what keeps a watch flowing.
    fn relay(&self, response: http::Response<Body>, mut stream: &TcpStream, cut: bool) -> io::Result<()> {
        let (head, mut body) = response.into_parts();
        let headers: Vec<_> = (head.headers.iter())
            .filter(|(name, _)| !NOT_FORWARDED.contains(&name.as_str()))
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
            .collect();
        write_head(stream, head.status.as_u16(), &headers)?;
        loop {
            match RUNTIME.block_on(async { tokio::time::timeout(TICK, body.frame()).await }) {
                Ok(Some(frame)) => {
                    let data = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
                    if cut {
                        return write_chunk(stream, &data[..data.len() / 2]);
                    }
                    write_chunk(stream, &data)?;
                }
                Ok(None) => return stream.write_all(b"0\r\n\r\n"),
                Err(_) if self.is_wanted(stream)? => {}
                Err(_) => return Ok(()),
            }
        }
    }

    /// Whether the proxy still runs and the client is still connected.
    fn is_wanted(&self, stream: &TcpStream) -> io::Result<bool> {
        stream.set_read_timeout(Some(Duration::from_millis(1)))?;
        let connected = match stream.peek(&mut [0]) {
            Ok(count) => count > 0,
            Err(error) => error.kind() != io::ErrorKind::ConnectionReset,
        };
        Ok(connected && !self.stopped.load(Ordering::SeqCst))
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Request> {
    let start = read_line(reader)?;
    let mut words = start.split(' ').map(String::from);
    let (method, path) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
    // kube starts a query with an empty parameter.
    let path = path.replace("?&", "?");
    let mut request = Request { index: 0, method, path, headers: Vec::new(), body: String::new() };
    while let Some((name, value)) = read_line(reader)?.split_once(':') {
        request.headers.push((name.to_lowercase(), value.trim().into()));
    }
    let mut body = Vec::new();
    if request.header("transfer-encoding").is_some() {
        while let size @ 1.. = usize::from_str_radix(&read_line(reader)?, 16).map_err(io::Error::other)? {
            body.extend(read_bytes(reader, size)?);
            read_line(reader)?;
        }
        read_line(reader)?;
    } else if let Some(length) = request.header("content-length") {
        body = read_bytes(reader, length.parse().map_err(io::Error::other)?)?;
    }
    request.body = String::from_utf8(body).map_err(io::Error::other)?;
    Ok(request)
}

fn read_line(reader: &mut impl BufRead) -> io::Result<String> {
    reader.lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}

fn read_bytes(reader: &mut impl Read, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    reader.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn write_head(mut stream: &TcpStream, code: u16, headers: &[(String, String)]) -> io::Result<()> {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    stream.write_all(
        format!("HTTP/1.1 {code} \r\n{headers}connection: close\r\ntransfer-encoding: chunked\r\n\r\n")
            .as_bytes(),
    )
}

fn write_json(
    mut stream: &TcpStream,
    code: u16,
    mut headers: Vec<(String, String)>,
    body: &Value,
) -> io::Result<()> {
    headers.push(("content-type".into(), "application/json".into()));
    write_head(stream, code, &headers)?;
    write_chunk(stream, body.to_string().as_bytes())?;
    stream.write_all(b"0\r\n\r\n")
}

fn write_chunk(mut stream: &TcpStream, data: &[u8]) -> io::Result<()> {
    // An empty chunk would end the body.
    if data.is_empty() {
        return Ok(());
    }
    stream.write_all(&[format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat())
}

fn reason(code: u16) -> &'static str {
    match code {
        400 => "BadRequest",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        422 => "Invalid",
        429 => "TooManyRequests",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "InternalError",
    }
}
