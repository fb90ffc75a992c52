//! Where events go. Each sink runs on its own thread, so a call here may block.

mod mqtt;
mod serial;
mod stdout;

pub use mqtt::{Broker, Mqtt};
pub use serial::{Serial, SerialFormat};
pub use stdout::Stdout;

use crate::event::Event;

pub enum Failure {
    /// The same event will be offered again.
    Passing(anyhow::Error),
    /// Ends the run.
    Final(anyhow::Error),
}

pub trait Sink: Send {
    fn name(&self) -> String;

    /// Returns once the event is delivered.
    fn send(&mut self, event: &Event) -> Result<(), Failure>;

    /// Called about once a second while there is nothing to send.
    fn idle(&mut self) {}
}
