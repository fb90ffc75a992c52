//! Keeps a connection to the broker. Each attempt starts clean, so that the library holds no message of its own.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rumqttc::{AsyncClient, ConnectReturnCode, ConnectionError, EventLoop, LastWill, Outgoing, Packet, QoS};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::session::{OFFLINE, Session};
use super::{MqttOptions, Post};
use crate::clock::Backoff;

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(200);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(8);
/// A connection that ends sooner than this is still failing.
const STEADY_TIME: Duration = Duration::from_secs(30);
const BRIEF_CONNECTIONS_IN_A_CLASH: u32 = 3;
const GOODBYE_PATIENCE: Duration = Duration::from_secs(1);
const QUEUED_PACKETS: usize = 32;

pub fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}

/// Logs in and out again, publishing nothing. `None` without a broker.
pub fn probe_broker(options: &MqttOptions) -> Option<Result<String>> {
    let probe = |broker| {
        // Under an id of its own, or it would disconnect a jhalak that is running.
        let connection = options.connection(&broker, None)?;
        runtime()?.block_on(async {
            let (client, mut events) = connect(connection).await.with_context(|| broker.to_string())?;
            client.disconnect().await?;
            events.poll().await?;
            Ok(format!("{broker} accepts us"))
        })
    };
    options.broker().transpose().map(|broker| broker.and_then(probe))
}

pub async fn stay_connected(post: &Post, mut options: rumqttc::MqttOptions) {
    options.set_last_will(LastWill::new(&post.topics.available, OFFLINE, QoS::AtLeastOnce, true));
    let (mut backoff, broker) = (Backoff::new(FIRST_RETRY_DELAY, LONGEST_RETRY_DELAY), &post.broker);
    let (mut complaint, mut brief_connections) = (String::new(), 0);
    post.note_problem(Some("not connected yet"));
    loop {
        let connected = tokio::select! {
            connected = connect(options.clone()) => connected,
            () = post.closing.notified() => return,
        };
        let error = match connected {
            Ok((client, events)) => {
                if !std::mem::take(&mut complaint).is_empty() {
                    log::info!("{broker} is back");
                }
                post.note_problem(None);
                let began = Instant::now();
                let Err(error) = converse(post, client, events).await else { return };
                brief_connections += 1;
                if began.elapsed() > STEADY_TIME {
                    brief_connections = 0;
                    backoff.reset();
                }
                if brief_connections == BRIEF_CONNECTIONS_IN_A_CLASH {
                    log::warn!(
                        "{broker} keeps dropping us; is another device using the client id {}?",
                        options.client_id()
                    );
                }
                error
            }
            Err(error) => {
                brief_connections = 0;
                error
            }
        };
        if std::mem::replace(&mut complaint, format!("{error:#}")) != complaint {
            log::warn!("cannot reach {broker} ({complaint}); keeping its events and trying again");
        }
        post.note_problem(Some(&complaint));
        tokio::select! {
            () = sleep(backoff.next_delay()) => {}
            () = post.closing.notified() => return,
        }
    }
}

async fn connect(options: rumqttc::MqttOptions) -> Result<(AsyncClient, EventLoop)> {
    let (client, mut events) = AsyncClient::new(options, QUEUED_PACKETS);
    events.network_options.set_tcp_nodelay(true);
    events.poll().await.map_err(explain)?;
    Ok((client, events))
}

/// Succeeds only when we are closing.
async fn converse(post: &Post, client: AsyncClient, mut events: EventLoop) -> Result<()> {
    let (arrivals, packets) = mpsc::channel(QUEUED_PACKETS);
    // Polling must not be cancelled halfway through a write, so it has a loop of its own.
    let pump = async {
        loop {
            match events.poll().await.map_err(explain)? {
                rumqttc::Event::Incoming(packet @ Packet::PubAck(_)) => drop(arrivals.send(packet).await),
                // Waiting for room would stop the very sending that the session may be waiting for.
                rumqttc::Event::Incoming(packet @ Packet::Publish(_)) if arrivals.capacity() > 1 => {
                    drop(arrivals.try_send(packet));
                    tokio::task::yield_now().await;
                }
                rumqttc::Event::Outgoing(Outgoing::Disconnect) => return anyhow::Ok(()),
                _ => {}
            }
        }
    };
    tokio::pin!(pump);
    let mut session = Session::new(post, client, packets);
    tokio::select! {
        outcome = &mut pump => return outcome,
        outcome = session.run() => return outcome,
        () = post.closing.notified() => {}
    }
    timeout(GOODBYE_PATIENCE, async { tokio::try_join!(session.say_goodbye(), pump) }).await.ok();
    Ok(())
}

fn explain(error: ConnectionError) -> anyhow::Error {
    use ConnectReturnCode::{BadUserNamePassword, NotAuthorized};
    match error {
        ConnectionError::ConnectionRefused(BadUserNamePassword | NotAuthorized) => {
            anyhow!("it refuses the login; check --mqtt-user and the password")
        }
        ConnectionError::Tls(error) => anyhow!("{error}; check --mqtt-ca, --mqtt-cert and this machine's clock"),
        error => anyhow!("{error}; check its address, and that it is running"),
    }
}
