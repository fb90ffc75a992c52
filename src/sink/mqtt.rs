//! MQTT at QoS 1. An event counts as sent only when the broker has acknowledged it.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rumqttc::{Client, Connection, MqttOptions, Outgoing, Packet, QoS, TlsConfiguration, Transport};
use url::{Host, Url};

use super::{Failure, Sink};
use crate::event::Event;

const KEEP_ALIVE: Duration = Duration::from_secs(30);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(6);
const POLL_TIME: Duration = Duration::from_millis(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broker {
    host: String,
    port: u16,
    tls: bool,
}

impl FromStr for Broker {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORM: &str = "a broker's address is mqtt://HOST[:PORT] or mqtts://HOST[:PORT], with no user or path";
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
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

pub struct Mqtt {
    broker: Broker,
    options: MqttOptions,
    topic: String,
    /// Dropped on any error, so that every attempt starts clean and the client holds no message of its own.
    link: Option<(Client, Connection)>,
}

impl Mqtt {
    /// Connects when there is something to send: a board often starts before its broker.
    pub fn new(broker: &Broker, device: &str) -> Result<Self> {
        // Two clients with one id disconnect each other.
        let client_id = format!("jhalak-{:016x}", RandomState::new().hash_one(device));
        let mut options = MqttOptions::new(client_id, &broker.host, broker.port);
        options.set_keep_alive(KEEP_ALIVE);
        if broker.tls {
            options.set_transport(Transport::Tls(system_tls()?));
        }
        Ok(Self { broker: broker.clone(), options, topic: format!("jhalak/{device}/events"), link: None })
    }

    fn publish(&mut self, payload: String) -> Result<()> {
        let (client, mut connection) = self.link.take().unwrap_or_else(|| Client::new(self.options.clone(), 1));
        client.try_publish(&self.topic, QoS::AtLeastOnce, false, payload)?;
        loop {
            let answer = connection.recv_timeout(ANSWER_TIMEOUT).map_err(|_| anyhow!("it does not answer"))?;
            if let rumqttc::Event::Incoming(Packet::PubAck(_)) = answer.map_err(|error| anyhow!("{error}"))? {
                self.link = Some((client, connection));
                return Ok(());
            }
        }
    }
}

impl Sink for Mqtt {
    fn name(&self) -> String {
        format!("the MQTT broker {}", self.broker)
    }

    fn send(&mut self, event: &Event) -> Result<(), Failure> {
        self.publish(event.to_json()).map_err(Failure::Passing)
    }

    /// Polling is what sends and receives the keep-alive pings.
    fn idle(&mut self) {
        self.link.take_if(|(_, connection)| matches!(connection.recv_timeout(POLL_TIME), Ok(Err(_))));
    }
}

impl Drop for Mqtt {
    fn drop(&mut self) {
        if let Some((client, mut connection)) = self.link.take()
            && client.try_disconnect().is_ok()
        {
            let goodbye = rumqttc::Event::Outgoing(Outgoing::Disconnect);
            while connection.recv_timeout(ANSWER_TIMEOUT).is_ok_and(|event| event.is_ok_and(|event| event != goodbye)) {
            }
        }
    }
}

fn system_tls() -> Result<TlsConfiguration> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    ensure!(!roots.is_empty(), "mqtts needs the system's certificates; install ca-certificates or set SSL_CERT_FILE");
    let config = rustls::ClientConfig::builder_with_provider(crate::tls::provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(TlsConfiguration::Rustls(Arc::new(config)))
}
