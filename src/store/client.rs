//! The HTTP client, which is rebuilt whenever its credentials are renewed.

use std::cell::{Cell, RefCell};

use http::HeaderValue;
use http::header::USER_AGENT;
use jiff::Timestamp;

use super::error::chain;
use super::login::Login;
use super::{ApiError, Result};

pub(super) struct Client {
    config: kube::Config,
    is_unattended: bool,
    current: RefCell<Option<Current>>,
    /// How many times the client has logged in.
    logins: Cell<u32>,
}

struct Current {
    client: kube::Client,
    expiry: Option<Timestamp>,
    is_renewable: bool,
    was_accepted: bool,
}

impl Client {
    pub fn new(mut config: kube::Config, is_unattended: bool) -> Self {
        // The client's own retries go on for many minutes.
        config.default_retry = false;
        let agent = HeaderValue::from_static(concat!("kubectl-netplan/", env!("CARGO_PKG_VERSION")));
        config.headers.push((USER_AGENT, agent));
        Self { config, is_unattended, current: RefCell::new(None), logins: Cell::new(0) }
    }

    /// Returns the client and the number of its login, after logging in if necessary. It blocks, so concurrent
    /// requests share one login.
    pub fn get(&self) -> Result<(kube::Client, u32)> {
        let mut current = self.current.borrow_mut();
        let valid = current.take().filter(|it| it.expiry.is_none_or(|expiry| expiry > Timestamp::now()));
        let valid = valid.map_or_else(|| self.log_in(), Ok)?;
        Ok((current.insert(valid).client.clone(), self.logins.get()))
    }

    fn log_in(&self) -> Result<Current> {
        let mut config = self.config.clone();
        let Login { user, expiry, is_renewable } =
            Login::new(config.auth_info, self.is_unattended).map_err(ApiError::Credentials)?;
        config.auth_info = user;
        self.logins.set(self.logins.get() + 1);
        let client = kube::Client::try_from(config).map_err(|error| ApiError::Setup(chain(&error)))?;
        Ok(Current { client, expiry, is_renewable, was_accepted: false })
    }

    /// Notes whether the server accepted a login, and returns whether to send the request again with a new
    /// login.
    pub fn retries(&self, login: u32, is_rejected: bool) -> bool {
        let mut current = self.current.borrow_mut();
        if login != self.logins.get() {
            return is_rejected;
        }
        let Some(same) = current.as_mut() else { return is_rejected };
        same.was_accepted |= !is_rejected;
        // Credentials that never worked would only be asked for again and again.
        current.take_if(|it| is_rejected && it.was_accepted && it.is_renewable).is_some()
    }
}
