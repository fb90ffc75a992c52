//! Which broker, and how to prove ourselves to each other.

use std::fmt;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rumqttc::{TlsConfiguration, Transport};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use url::{Host, Url};

use crate::text;

const PASSWORD_VARIABLE: &str = "JHALAK_MQTT_PASSWORD";
const KEEP_ALIVE: Duration = Duration::from_secs(30);
/// Far above what we send or act on, because a larger packet breaks the connection.
const MOST_PACKET_BYTES: usize = 4 << 20;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "MQTT")]
pub struct MqttOptions {
    /// Also publish to this broker, on jhalak/NAME/events
    // Text, because clap would print a refused address, password and all.
    #[arg(long = "mqtt", value_name = "mqtt[s]://HOST:PORT")]
    address: Option<String>,
    /// Log in as this user, with the password in --mqtt-password-file or $JHALAK_MQTT_PASSWORD
    #[arg(long = "mqtt-user", value_name = "NAME")]
    user: Option<String>,
    /// A file that holds only the password
    #[arg(long = "mqtt-password-file", value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Trust these PEM certificates in place of the system's
    #[arg(long = "mqtt-ca", value_name = "FILE")]
    authority: Option<PathBuf>,
    /// Our PEM certificate, for a broker that asks for one
    #[arg(long = "mqtt-cert", value_name = "FILE")]
    certificate: Option<PathBuf>,
    /// Its PEM key
    #[arg(long = "mqtt-key", value_name = "FILE")]
    key: Option<PathBuf>,
    /// For a broker that wants a fixed one [default: random at each start]
    #[arg(long = "mqtt-client-id", value_name = "ID")]
    pub(super) client_id: Option<String>,
    /// The most events that wait on disk for the broker; past it the oldest are dropped
    #[arg(long, value_name = "N", default_value = "50000")]
    pub(super) outbox_events: NonZeroU32,
    /// Do not announce this device to Home Assistant
    #[arg(long)]
    pub(super) no_discovery: bool,
    /// Home Assistant's discovery prefix
    #[arg(long, value_name = "TOPIC", default_value = "homeassistant")]
    pub(super) discovery_prefix: String,
}

impl MqttOptions {
    pub fn is_on(&self) -> bool {
        self.address.is_some()
    }

    pub fn check(&self) -> Result<()> {
        let has_tls = self.broker()?.is_none_or(|broker| broker.tls);
        let files = [&self.authority, &self.certificate, &self.key].map(Option::is_some);
        ensure!(has_tls || files == [false; 3], "--mqtt-ca, --mqtt-cert and --mqtt-key need an mqtts:// address");
        ensure!(files[1] == files[2], "--mqtt-cert and --mqtt-key go together");
        ensure!(self.user.is_some() || self.password_file.is_none(), "--mqtt-password-file needs --mqtt-user");
        ensure!(self.client_id.as_ref().is_none_or(|id| !id.trim().is_empty()), "--mqtt-client-id is empty");
        let prefix = &self.discovery_prefix;
        ensure!(!prefix.is_empty() && !prefix.contains(['+', '#']), "--discovery-prefix is a topic without + or #");
        Ok(())
    }

    pub(super) fn broker(&self) -> Result<Option<Broker>> {
        self.address.as_deref().map(str::parse).transpose()
    }

    /// Without an id it makes one up: clones of one image share everything stored, and clients that share an id
    /// disconnect each other.
    pub(super) fn connection(&self, broker: &Broker, client_id: Option<&str>) -> Result<rumqttc::MqttOptions> {
        let client_id = client_id.map_or_else(|| format!("jhalak-{:016x}", fastrand::u64(..)), str::to_owned);
        let mut options = rumqttc::MqttOptions::new(client_id, &broker.host, broker.port);
        options.set_keep_alive(KEEP_ALIVE).set_max_packet_size(MOST_PACKET_BYTES, MOST_PACKET_BYTES);
        if let Some(user) = &self.user {
            let password = text::secret(self.password_file.as_deref(), PASSWORD_VARIABLE)?;
            options.set_credentials(user, password.unwrap_or_default());
        }
        if broker.tls {
            options.set_transport(Transport::Tls(TlsConfiguration::Rustls(Arc::new(self.tls()?))));
        }
        Ok(options)
    }

    fn tls(&self) -> Result<rustls::ClientConfig> {
        let system = || Ok(rustls_native_certs::load_native_certs().certs);
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(self.authority.as_deref().map_or_else(system, certificates)?);
        ensure!(!roots.is_empty(), "mqtts needs certificates to trust; install ca-certificates or give --mqtt-ca");
        let builder = rustls::ClientConfig::builder_with_provider(crate::tls::provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let Some((certificate, key)) = self.certificate.as_ref().zip(self.key.as_ref()) else {
            return Ok(builder.with_no_client_auth());
        };
        let secret = text::read_file(key, 1).and_then(|pem| Ok(PrivateKeyDer::from_pem_slice(pem.as_bytes())?));
        let secret = secret.with_context(|| format!("cannot read an unencrypted PEM key from {}", key.display()))?;
        builder
            .with_client_auth_cert(certificates(certificate)?, secret)
            .context("--mqtt-key does not suit --mqtt-cert")
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = || -> Result<Vec<_>> {
        let found: Vec<_> =
            CertificateDer::pem_slice_iter(text::read_file(path, 4)?.as_bytes()).collect::<Result<_, _>>()?;
        ensure!(!found.is_empty(), "it holds none");
        Ok(found)
    };
    read().with_context(|| format!("cannot read PEM certificates from {}", path.display()))
}

#[derive(Clone)]
pub struct Broker {
    host: String,
    port: u16,
    tls: bool,
}

impl FromStr for Broker {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORM: &str = "a broker's address is mqtt://HOST[:PORT] or mqtts://HOST[:PORT]; log in with --mqtt-user";
        let url = Url::parse(text).context(FORM)?;
        let bare = url.username().is_empty() && url.password().is_none() && url.path().len() <= 1;
        ensure!(bare && matches!(url.scheme(), "mqtt" | "mqtts"), FORM);
        let tls = url.scheme() == "mqtts";
        let host = url.host().as_ref().map(Host::to_string).context(FORM)?;
        Ok(Self { host, port: url.port().unwrap_or(if tls { 8883 } else { 1883 }), tls })
    }
}

impl fmt::Display for Broker {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the MQTT broker {}:{}", self.host, self.port)
    }
}
