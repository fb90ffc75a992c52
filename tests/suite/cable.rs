//! A pseudo-terminal, as a serial cable.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::OpenOptionsExt;

use nix::poll::{PollFd, PollFlags, poll};
use rustix::pty::{ptsname, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

pub struct Cable {
    /// The receiver's end. Dropping it unplugs the cable.
    pub master: File,
    /// For jhalak to open.
    pub path: String,
    /// Held open, so that jhalak's exit does not hang the line up.
    _device: File,
}

impl Cable {
    pub fn new() -> Self {
        let open = |path: &str| File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap();
        let master = open("/dev/ptmx");
        unlockpt(&master).unwrap();
        let path = ptsname(master.as_fd(), Vec::new()).unwrap().into_string().unwrap();
        let (device, mut settings) = (open(&path), tcgetattr(&master).unwrap());
        settings.make_raw();
        tcsetattr(&device, OptionalActions::Now, &settings).unwrap();
        Self { master, path, _device: device }
    }

    /// Everything, up to a pause.
    pub fn received(&mut self) -> Vec<u8> {
        self.arrived(200)
    }

    pub fn arrived(&mut self, pause_ms: i32) -> Vec<u8> {
        let (mut bytes, mut buffer) = (Vec::new(), [0; 4096]);
        while poll(&mut [PollFd::new(self.master.as_raw_fd(), PollFlags::POLLIN)], pause_ms) == Ok(1) {
            let count = self.master.read(&mut buffer).unwrap();
            bytes.extend(&buffer[..count]);
        }
        bytes
    }
}
