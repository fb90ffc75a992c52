//! A client for a server on this machine.

use serde_json::Value;
use ureq::http::{Request, Response};

use crate::running::{Lines, PATIENCE, Running};

pub struct Client {
    pub port: u16,
    agent: ureq::Agent,
}

impl Client {
    pub fn new(port: u16) -> Self {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
        Self { port, agent: config.timeout_recv_response(Some(PATIENCE)).build().into() }
    }

    /// For a jhalak that was given `--http`.
    pub fn of(jhalak: &mut Running) -> Self {
        let line = jhalak.log.until("the kiosk is at");
        Self::new(line.trim_end_matches('/').rsplit_once(':').unwrap().1.parse().unwrap())
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Response<ureq::Body> {
        let request = Request::builder().method(method).uri(self.url(path));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        match method {
            "POST" => self.agent.run(request.body(body).unwrap()).unwrap(),
            _ => self.agent.run(request.body(()).unwrap()).unwrap(),
        }
    }

    pub fn get(&self, path: &str) -> (u16, Vec<u8>) {
        let mut response = self.send("GET", path, &[], b"");
        (response.status().into(), response.body_mut().read_to_vec().unwrap())
    }

    pub fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        self.post_bytes(path, &[], body.to_string().as_bytes())
    }

    pub fn post_bytes(&self, path: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, Value) {
        let mut response = self.send("POST", path, headers, body);
        (response.status().into(), serde_json::from_reader(response.body_mut().as_reader()).unwrap_or_default())
    }

    pub fn stream(&self, path: &str) -> Lines {
        Lines::of(self.send("GET", path, &[], b"").into_body().into_reader())
    }
}
