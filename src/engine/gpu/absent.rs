//! For a build without CUDA.

use tract_core::internal::*;

use super::NoGpu;

const ABSENT: NoGpu = NoGpu("this build of jhalak has no CUDA; on a Jetson, install its JetPack build");

pub enum Plan {}

pub fn start() -> TractResult<String> {
    Err(ABSENT.into())
}

pub fn take_fallbacks() -> Vec<String> {
    Vec::new()
}

impl Plan {
    pub fn new(_: TypedModel) -> TractResult<Self> {
        Err(ABSENT.into())
    }

    pub fn run(&self, _: TVec<TValue>, _: usize) -> TractResult<TVec<TValue>> {
        match *self {}
    }

    pub fn rows_of(&self, _: &TValue, _: &[usize]) -> TractResult<Option<TValue>> {
        match *self {}
    }
}
