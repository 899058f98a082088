//! The HTTP client, which is made anew whenever its credentials are.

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
    /// How often it has logged in.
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

    /// Logs in if need be, and says which login it is. It blocks, so requests in flight share one.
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

    /// Notes what the server made of a login, and says whether the request is worth sending again with another.
    pub fn retries(&self, login: u32, is_rejected: bool) -> bool {
        let mut current = self.current.borrow_mut();
        let Some(same) = current.as_mut().filter(|_| login == self.logins.get()) else { return is_rejected };
        same.was_accepted |= !is_rejected;
        // Credentials that never worked would only be asked for again and again.
        current.take_if(|it| is_rejected && it.was_accepted && it.is_renewable).is_some()
    }
}
