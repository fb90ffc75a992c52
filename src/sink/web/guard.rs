//! Who may ask, and how often. Every request passes here first.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use lru::LruCache;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::api::Refusal;
use crate::sync::lock;

const REQUEST_INTERVAL: Duration = Duration::from_millis(100);
const BURST_REQUESTS: u32 = 40;
const TRACKED_CLIENTS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
/// For a request's body to arrive and its answer to start.
const REQUEST_PATIENCE: Duration = Duration::from_secs(120);
/// The longest that browsers allow.
const COOKIE_LIFE_S: u32 = 400 * 86_400;
const POLICY: &str =
    "default-src 'self'; img-src 'self' blob:; media-src blob:; frame-ancestors 'none'; base-uri 'none'";

/// On a request that bore the token itself. The kiosk's cookie is not enough to post notices.
#[derive(Clone)]
pub struct Staff;

pub struct Guard {
    token: Option<String>,
    names: Vec<String>,
    /// When each client will have earned back its whole burst.
    rested_at: Mutex<LruCache<IpAddr, Instant>>,
}

impl Guard {
    pub fn new(token: Option<String>, more_names: &[String]) -> Self {
        let own = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let mut names = [more_names, &["localhost".into()]].concat();
        // Any machine on the network can answer to these, so only a token makes them safe.
        if token.is_some() {
            names.extend([own.trim().into(), format!("{}.local", own.trim())]);
        }
        Self { token, names, rested_at: Mutex::new(LruCache::new(TRACKED_CLIENTS)) }
    }

    /// A response, if the request is not to go on.
    fn check(&self, request: &mut Request) -> Result<Option<Response>, Refusal> {
        let headers = request.headers();
        let forbid = |reason: &str| Err(Refusal(StatusCode::FORBIDDEN, reason.into()));
        let host = text(headers, header::HOST).unwrap_or_default();
        // Another site's name can be pointed at this address, which would make its pages ours.
        if !host.parse().is_ok_and(|host| self.is_ours(&host)) {
            return forbid("this host name is not known; add it with --http-host");
        }
        let is_own_origin =
            |origin: &HeaderValue| ["http", "https"].iter().any(|scheme| *origin == format!("{scheme}://{host}"));
        let is_from_elsewhere = matches!(text(headers, "sec-fetch-site"), Some("cross-site" | "same-site"))
            && text(headers, "sec-fetch-dest") != Some("document");
        if !headers.get_all(header::ORIGIN).iter().all(is_own_origin) || is_from_elsewhere {
            return forbid("requests from other sites are refused");
        }
        let client = request.extensions().get::<SocketAddr>().map(SocketAddr::ip);
        let spend = || client.map_or(Ok(()), |client| self.spend(client));
        if request.method() == Method::POST {
            spend()?;
        }
        let Some(token) = self.token.as_ref().filter(|_| request.uri().path() != "/healthz") else { return Ok(None) };
        let (cookie, same) = (cookie(token), |a: &str, b: &str| bool::from(a.as_bytes().ct_eq(b.as_bytes())));
        let bearer = text(headers, header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        if bearer.is_some_and(|bearer| same(bearer, token)) {
            request.extensions_mut().insert(Staff);
            return Ok(None);
        }
        // In an address, "+" would mean a space, which no token has.
        let query = request.uri().query().unwrap_or_default().replace('+', "%2B");
        if url::form_urlencoded::parse(query.as_bytes()).any(|(key, value)| key == "token" && same(&value, token)) {
            // The token leaves the address bar, where visitors could read it.
            let page = if request.uri().path() == "/setup" { "/setup" } else { "/" };
            let cookie = format!("{cookie}; HttpOnly; SameSite=Lax; Path=/; Max-Age={COOKIE_LIFE_S}");
            return Ok(Some(([(header::SET_COOKIE, cookie)], Redirect::to(page)).into_response()));
        }
        if text(headers, header::COOKIE).unwrap_or_default().split(';').any(|given| same(given.trim(), &cookie)) {
            return Ok(None);
        }
        spend()?;
        let advice = "a token is needed: open /?token=TOKEN, or send Authorization: Bearer TOKEN";
        Err(Refusal(StatusCode::UNAUTHORIZED, advice.into()))
    }

    fn is_ours(&self, host: &Authority) -> bool {
        let is_address = host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        is_address || self.names.iter().any(|name| name.eq_ignore_ascii_case(host.host()))
    }

    fn spend(&self, client: IpAddr) -> Result<(), Refusal> {
        let (mut clients, now) = (lock(&self.rested_at), Instant::now());
        let rested_at = clients.get_or_insert_mut(client, || now);
        if *rested_at >= now + REQUEST_INTERVAL * BURST_REQUESTS {
            return Err(Refusal(StatusCode::TOO_MANY_REQUESTS, "too many requests; try again in a moment".into()));
        }
        *rested_at = now.max(*rested_at) + REQUEST_INTERVAL;
        Ok(())
    }
}

pub async fn guard(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let mut response = match guard.check(&mut request) {
        Ok(None) => tokio::time::timeout(REQUEST_PATIENCE, next.run(request))
            .await
            .unwrap_or_else(|_| Refusal(StatusCode::REQUEST_TIMEOUT, "it took too long".into()).into_response()),
        Ok(Some(response)) => response,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Its name differs with the token too, because cookies are shared between a machine's ports.
fn cookie(token: &str) -> String {
    let digest = hex::encode(Sha256::digest(format!("cookie {token}")));
    format!("jhalak-{}={}", &digest[..8], &digest[8..])
}
