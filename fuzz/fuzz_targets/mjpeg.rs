#![no_main]

use std::io::BufReader;

use jhalak_fuzz::source::Source;
use jhalak_fuzz::source::mjpeg::Mjpeg;

fn pictures(data: &[u8], read_bytes: usize) -> Vec<Vec<u8>> {
    let mut source = Mjpeg::new(BufReader::with_capacity(read_bytes, data), 30.0);
    std::iter::from_fn(|| Some(source.next_frame().ok()??.data.to_vec())).collect()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let found = pictures(data, 4096);
    assert!(found.iter().all(|picture| picture.starts_with(&[0xff, 0xd8]) && picture.ends_with(&[0xff, 0xd9])));
    assert_eq!(pictures(data, 3), found, "how the bytes arrive must not matter");
    assert_eq!(pictures(&found.concat(), 4096), found, "nor must the junk between pictures");
});
