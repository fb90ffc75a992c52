#![no_main]

use jhalak_fuzz::source::Source;
use jhalak_fuzz::source::y4m::Y4m;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(mut source) = Y4m::open(data) else { return };
    let mut last_time = None;
    while let Ok(Some(frame)) = source.next_frame() {
        assert!(last_time.replace(frame.time) < Some(frame.time));
        frame.to_rgb().unwrap();
    }
});
