#![no_main]

use jhalak_fuzz::framing::{Frame, MOST_PAYLOAD_BYTES, Splitter};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let &[kind, message, ref noise @ ..] = data else { return };
    let frame = Frame { kind, message, payload: noise.iter().copied().take(MOST_PAYLOAD_BYTES).collect() };
    let (mut stream, mut splitter) = (noise.to_vec(), Splitter::new(&[0]));
    frame.write(&mut stream);
    let frames: Vec<_> = stream.into_iter().filter_map(|byte| Frame::read(&splitter.push(byte)?)).collect();
    assert_eq!(frames.last(), Some(&frame), "a frame must survive whatever came before it");
});
