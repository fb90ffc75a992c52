//! Where to listen, and whom to answer.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::text;

const TOKEN_VARIABLE: &str = "JHALAK_HTTP_TOKEN";
const LEAST_TOKEN_BYTES: usize = 16;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Kiosk")]
pub struct WebOptions {
    /// Serve the kiosk page and the API here, such as 127.0.0.1:8080
    #[arg(long, value_name = "ADDR:PORT", value_parser = address)]
    pub http: Option<SocketAddr>,
    /// Holds the token, as may $JHALAK_HTTP_TOKEN. Notices and any address but loopback need one
    #[arg(long, value_name = "FILE")]
    http_token_file: Option<PathBuf>,
    /// Another name that browsers may use for this machine; may be repeated
    #[arg(long, value_name = "NAME")]
    pub(super) http_host: Vec<String>,
}

fn address(text: &str) -> Result<SocketAddr> {
    let numeric = text.strip_prefix("localhost:").map_or(text.into(), |port| format!("127.0.0.1:{port}"));
    numeric.parse().ok().context("it takes an IP address and a port, such as 127.0.0.1:8080")
}

impl WebOptions {
    pub fn token(&self) -> Result<Option<String>> {
        let Some(address) = self.http else { return Ok(None) };
        let token = text::secret(self.http_token_file.as_deref(), TOKEN_VARIABLE)?.map(|token| token.trim().to_owned());
        let advice = format!("put `openssl rand -hex 16` in --http-token-file or ${TOKEN_VARIABLE}");
        ensure!(
            token.is_some() || address.ip().to_canonical().is_loopback(),
            "others could watch on {address}, so it needs a token; {advice}"
        );
        let is_sound = |token: &String| token.len() >= LEAST_TOKEN_BYTES && token.bytes().all(|b| b.is_ascii_graphic());
        ensure!(
            token.iter().all(is_sound),
            "a token has at least {LEAST_TOKEN_BYTES} ASCII characters and no spaces; {advice}"
        );
        Ok(token)
    }
}
