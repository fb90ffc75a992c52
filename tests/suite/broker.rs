//! A real Mosquitto on a free port, and its own subscriber.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::support::{Home, free_port};

pub struct Mosquitto {
    pub port: u16,
    home: Home,
    process: Option<Child>,
}

impl Mosquitto {
    /// Starts with a lasting subscription, so that nothing published later is missed, even across restarts.
    pub fn start(more_config: &str) -> Self {
        let (port, home) = (free_port(), Home::new());
        let folder = home.path("").display().to_string();
        let config = format!("user root\nallow_anonymous true\npersistence true\npersistence_location {folder}\n");
        home.write("mosquitto.conf", format!("{config}listener {port} 127.0.0.1\n{more_config}"));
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
        command.arg("-c").arg(self.home.path("mosquitto.conf")).stderr(Stdio::null());
        self.process = Some(command.spawn().expect("mosquitto is installed by scripts/test"));
        let is_up = |_| {
            std::thread::sleep(Duration::from_millis(20));
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        };
        assert!((0..500).any(is_up), "mosquitto did not start");
    }

    /// SIGTERM, on which it saves its sessions.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            Command::new("sh").arg("-c").arg(format!("kill {}", process.id())).status().unwrap();
            process.wait().unwrap();
        }
    }

    /// The first `count` events, which must have come at QoS 1 on `topic`.
    pub fn events(&self, topic: &str, count: usize) -> Vec<Value> {
        let output = self.subscriber().args(["-F", "%q %t %p", "-W", "30", "-C", &count.to_string()]).output().unwrap();
        let payload =
            |line: String| serde_json::from_str(line.strip_prefix(&format!("1 {topic} ")).expect(&line)).unwrap();
        BufReader::new(&output.stdout[..]).lines().map(|line| payload(line.unwrap())).collect()
    }

    fn subscriber(&self) -> Command {
        let mut command = Command::new("mosquitto_sub");
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-c", "-i", "test", "-q", "1", "-t", "#"]);
        command
    }
}

impl Drop for Mosquitto {
    fn drop(&mut self) {
        self.stop();
    }
}
