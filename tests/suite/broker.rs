//! A real Mosquitto on a free port, and its own clients.

use std::net::TcpStream;
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::running::{Running, eventually};
use crate::support::{Home, free_port};

pub struct Mosquitto {
    pub port: u16,
    home: Home,
    process: Option<Running>,
}

impl Mosquitto {
    /// Starts with a lasting subscription to events, so that none is missed, even across restarts.
    pub fn start(more_config: &str) -> Self {
        let (port, home) = (free_port(), Home::new());
        let folder = home.path("").display().to_string();
        let config =
            format!("per_listener_settings true\nuser root\npersistence true\npersistence_location {folder}\n");
        let listener = format!("max_queued_messages 0\nlistener {port} 127.0.0.1\nallow_anonymous true\n");
        home.write("mosquitto.conf", format!("{config}{listener}{more_config}"));
        let mut broker = Self { port, home, process: None };
        broker.resume();
        assert!(broker.subscriber().arg("-E").status().unwrap().success());
        broker
    }

    pub fn url(&self) -> String {
        format!("mqtt://127.0.0.1:{}", self.port)
    }

    pub fn resume(&mut self) {
        // Debian puts it in /usr/sbin, which is not on an ordinary user's path.
        let mut command = Command::new("mosquitto");
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
        command.arg("-c").arg(self.home.path("mosquitto.conf")).stdout(Stdio::piped()).stderr(Stdio::piped());
        self.process = Some(command.spawn().expect("mosquitto is installed by scripts/test").into());
        eventually(|| TcpStream::connect(("127.0.0.1", self.port)).ok());
    }

    /// It saves its sessions first.
    pub fn stop(&mut self) {
        self.process.take().unwrap().end(Signal::SIGTERM);
    }

    /// Without its retained messages and subscriptions.
    pub fn restart_empty(&mut self) {
        self.stop();
        std::fs::remove_file(self.home.path("mosquitto.db")).unwrap();
        self.resume();
    }

    pub fn signal(&self, signal: Signal) {
        self.process.as_ref().unwrap().signal(signal);
    }

    /// Every event published so far, which must have come at QoS 1 on `topic`.
    pub fn events(&self, topic: &str) -> Vec<Value> {
        let mut subscriber = Running::from(self.subscriber().args(["-F", "%q %t %p"]).spawn().unwrap());
        self.publish("jhalak/end/events", "the end", &[]);
        subscriber.out.until("the end");
        let payload =
            |line: &String| serde_json::from_str(line.strip_prefix(&format!("1 {topic} ")).expect(line)).unwrap();
        subscriber.out.seen.split_last().unwrap().1.iter().map(payload).collect()
    }

    /// Prints each message as its topic, a space and its payload. It has subscribed by the time this returns.
    pub fn listen(&self, topic: &str) -> Running {
        let marker = format!("marker/{}", fastrand::u64(..));
        self.publish(&marker, "subscribed", &["-r"]);
        let mut listener =
            Running::from(self.client("mosquitto_sub").args(["-v", "-t", &marker, "-t", topic]).spawn().unwrap());
        listener.out.until("subscribed");
        listener
    }

    pub fn publish(&self, topic: &str, message: &str, flags: &[&str]) {
        let mut command = self.client("mosquitto_pub");
        assert!(command.args(["-q", "1", "-t", topic, "-m", message]).args(flags).status().unwrap().success());
    }

    fn subscriber(&self) -> Command {
        let mut command = self.client("mosquitto_sub");
        command.args(["-c", "-i", "test", "-q", "1", "-t", "jhalak/+/events"]);
        command
    }

    fn client(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string()]).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}
