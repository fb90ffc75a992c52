//! jhalak's parsers, compiled from their own files so that tract need not be built with instrumentation.

#[path = "../../src/sink/serial/framing.rs"]
pub mod framing;

#[path = "../../src/source"]
pub mod source {
    mod frame;
    pub mod mjpeg;
    mod planes;
    pub mod y4m;

    pub use frame::*;
}

#[path = "../../src/engine"]
pub mod engine {
    pub mod kernels;
}
