//! Headless Chromium, through WebDriver.

use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::http::Client;
use crate::running::{Running, eventually};
use crate::support::{Home, free_port};

pub struct Browser {
    driver: Client,
    session: String,
    _process: Running,
    _profile: Home,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let (port, profile) = (free_port(), Home::new());
        let mut command = Command::new("chromedriver");
        let process = command.arg(format!("--port={port}")).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut process = Running::from(process.expect("chromedriver is installed by scripts/test"));
        process.out.until("started successfully");
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync --disable-dev-shm-usage --autoplay-policy=no-user-gesture-required";
        let mut flags: Vec<_> = flags.split_whitespace().map(String::from).collect();
        flags.push(format!("--user-data-dir={}", profile.path("").display()));
        flags.extend((std::fs::metadata(profile.path("")).unwrap().uid() == 0).then(|| "--no-sandbox".into()));
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let driver = Client::new(port);
        let (_, answer) = driver.post("/session", &json!({"capabilities": {"alwaysMatch": wanted}}));
        let session =
            format!("/session/{}", answer["value"]["sessionId"].as_str().unwrap_or_else(|| panic!("{answer}")));
        let browser = Self { driver, session, _process: process, _profile: profile };
        browser.visit(url);
        browser
    }

    pub fn visit(&self, url: &str) {
        self.command("url", json!({"url": url}));
    }

    pub fn resize(&self, width: u32, height: u32) {
        let params = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.command("goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params}));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        let script = format!("const $ = (selector) => document.querySelector(selector); return {expression}");
        self.command("execute/sync", json!({"script": script, "args": []}))
    }

    #[track_caller]
    pub fn until(&self, condition: &str) {
        eventually(|| (self.evaluate(condition) == true).then_some(()));
    }

    /// Until the element's visible text holds `part`.
    #[track_caller]
    pub fn until_text(&self, selector: &str, part: &str) {
        let element = format!("$({})", json!(selector));
        self.until(&format!("{element}.checkVisibility() && {element}.innerText.includes({})", json!(part)));
    }

    pub fn click(&self, selector: &str) {
        self.command(&format!("element/{}/click", self.find(selector)), json!({}));
    }

    pub fn type_into(&self, selector: &str, text: &str) {
        self.command(&format!("element/{}/value", self.find(selector)), json!({"text": text}));
    }

    /// Script errors, broken policies and failed requests since the last call.
    pub fn errors(&self) -> Value {
        self.command("se/log", json!({"type": "browser"}))
    }

    fn find(&self, selector: &str) -> String {
        let found = self.command("element", json!({"using": "css selector", "value": selector}));
        found.as_object().unwrap().values().next().unwrap().as_str().unwrap().into()
    }

    #[track_caller]
    fn command(&self, path: &str, body: Value) -> Value {
        let (status, mut answer) = self.driver.post(&format!("{}/{path}", self.session), &body);
        assert_eq!(status, 200, "{answer}");
        answer["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.driver.send("DELETE", &self.session, &[], b"");
    }
}
