//! What naikan's HTTP clients share: their settings, and when they try again.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant, SystemTime};

use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::http::HeaderMap;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

use crate::error::without_password;
use crate::warn;

const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);
/// A server that asks for a longer wait is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(900);

/// For a client that trusts the system's certificates and follows the proxy variables.
pub fn config() -> ConfigBuilder<AgentScope> {
    Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .user_agent(concat!("naikan/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
}

/// The value of a header, if it is there and is text.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

/// A failure that may pass.
#[derive(Debug)]
pub struct Setback {
    /// What happened.
    pub problem: String,
    /// How long the server asked to be left alone.
    pub asked_wait: Duration,
}

impl Setback {
    /// One that came with no response.
    pub fn new(problem: impl ToString) -> Self {
        Self { problem: problem.to_string(), asked_wait: Duration::ZERO }
    }

    /// One whose response had these headers.
    pub fn with_headers(self, headers: &HeaderMap) -> Self {
        let asked_wait = rate_limit_reset(headers).or_else(|| retry_after(headers));
        Self { asked_wait: asked_wait.unwrap_or_default(), ..self }
    }
}

/// In `RateLimit: "resolvers";r=0;t=55`, no request remains for the next 55 seconds.
fn rate_limit_reset(headers: &HeaderMap) -> Option<Duration> {
    let parameters = header(headers, "ratelimit")?;
    let number = |name: &str| {
        let value = parameters.split([';', ',']).find_map(|one| one.trim().strip_prefix(name))?;
        value.parse::<u32>().ok()
    };
    if number("r=")? > 0 {
        return None;
    }
    // The seconds are rounded down.
    Some(Duration::from_secs(u64::from(number("t=")?) + 1))
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let span = |name, unit: f64| {
        Duration::try_from_secs_f64(header(headers, name)?.parse::<f64>().ok()? * unit).ok()
    };
    span("retry-after-ms", 1e-3).or(span("retry-after", 1.0)).or_else(|| {
        let date = httpdate::parse_http_date(header(headers, "retry-after")?).ok()?;
        date.duration_since(SystemTime::now()).ok()
    })
}

/// How often a request is tried again, and after how long.
#[derive(Debug, Clone, Copy)]
pub struct Retries {
    /// The most attempts after the first.
    pub most: u32,
    /// It doubles each time.
    pub first_wait: Duration,
}

impl Retries {
    /// Warns of the setback that ended attempt number `tries`, and waits until the next is due. If
    /// there is to be none, or `is_stopped` comes true or the work is interrupted meanwhile, the error says what happened.
    pub fn wait(
        &self,
        url: &str,
        Setback { problem, asked_wait }: Setback,
        tries: u32,
        is_stopped: impl Fn() -> bool,
    ) -> Result<(), String> {
        if tries > self.most || asked_wait > LONGEST_WAIT {
            let mut story = problem;
            if tries > 1 {
                story += &format!(". Tried {tries} times");
            }
            if !asked_wait.is_zero() {
                story += &format!(". It asks for a wait of {} s", asked_wait.as_secs());
            }
            return Err(story);
        }
        let wait = asked_wait.max(self.back_off(tries));
        let url = without_password(url);
        warn(format_args!("{url}: {problem}; trying again in {:.1} s", wait.as_secs_f64()));
        let start = Instant::now();
        while let Some(left) = wait.checked_sub(start.elapsed()) {
            if is_stopped() || crate::check_interrupt().is_err() {
                return Err(problem);
            }
            std::thread::sleep(left.min(Duration::from_millis(100)));
        }
        Ok(())
    }

    fn back_off(&self, tries: u32) -> Duration {
        // Jitter keeps many clients from all coming back at once.
        let jitter = 0.5 + RandomState::new().hash_one(tries) as f64 / u64::MAX as f64 / 2.0;
        let doubled = self.first_wait.saturating_mul(1 << (tries - 1).min(20));
        doubled.min(LONGEST_BACK_OFF).mul_f64(jitter)
    }
}
