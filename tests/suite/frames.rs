//! Pixel formats against ffmpeg, and JPEG as cameras really send it.

use std::time::Duration;

use image::{ImageEncoder, ImageFormat, RgbImage};
use jhalak::source::{Encoding, Frame, Layout, Mjpeg, PixelFormat, Source, Y4m};

use crate::support::*;

fn decode(data: &[u8], encoding: Encoding) -> anyhow::Result<RgbImage> {
    Frame { time: Duration::ZERO, data, encoding }.to_rgb()
}

fn decode_jpeg(data: &[u8]) -> RgbImage {
    decode(data, Encoding::Compressed(ImageFormat::Jpeg)).unwrap()
}

fn mean_difference(a: &[u8], b: &[u8]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, &b)| f64::from(a.abs_diff(b))).sum::<f64>() / a.len() as f64
}

#[test]
fn every_camera_format_matches_ffmpeg_with_and_without_padded_rows() {
    let home = Home::new();
    let planar = PixelFormat::Planar { across: 2, down: 2 };
    let formats = [
        ("yuyv422", PixelFormat::Yuyv, 2),
        ("uyvy422", PixelFormat::Uyvy, 2),
        ("nv12", PixelFormat::Nv12, 1),
        ("nv21", PixelFormat::Nv21, 1),
        ("yuv420p", planar, 1),
        ("rgb24", PixelFormat::Rgb, 3),
        ("bgr24", PixelFormat::Bgr, 3),
        ("gray", PixelFormat::Grey, 1),
    ];
    for (name, format, pixel_bytes) in formats {
        let raw = ["-f", "rawvideo", "-pix_fmt", name];
        home.ffmpeg(&[&["-i", &sample("coffee"), "-s", "320x240"], &raw[..], &["tight"]].concat());
        let input = [&raw[..], &["-s", "320x240", "-i", "tight"]].concat();
        home.ffmpeg(&[&input[..], &["-f", "rawvideo", "-pix_fmt", "rgb24", "expected"]].concat());
        let layout = |stride| Encoding::Raw(Layout::new(format, (320, 240), stride, false).unwrap());
        let (tight, row_bytes) = (home.read("tight"), 320 * pixel_bytes);
        let picture = decode(&tight, layout(0)).unwrap();
        assert!(mean_difference(&picture, &home.read("expected")) < 2.5, "{name}");

        let pad = |plane: &[u8], row, padding| {
            plane.chunks(row).flat_map(|r| [r, &[255; 64][..padding]].concat()).collect::<Vec<_>>()
        };
        let (luma, chroma) = tight.split_at(240 * row_bytes);
        let halving = if format == planar { 2 } else { 1 };
        let padded = [pad(luma, row_bytes, 64), pad(chroma, row_bytes / halving, 64 / halving)].concat();
        assert!(decode(&padded, layout(row_bytes + 64)).unwrap() == picture, "{name}");
        assert!(decode(&tight[..tight.len() - 1], layout(0)).is_err(), "{name}");
    }
}

#[test]
fn y4m_of_odd_size_matches_ffmpeg_in_each_colour_format() {
    let home = Home::new();
    for format in ["yuv420p", "yuvj420p", "yuv422p", "yuv444p", "gray"] {
        home.ffmpeg(&[
            "-loop",
            "1",
            "-i",
            &sample("coffee"),
            "-s",
            "321x241",
            "-frames:v",
            "2",
            "-pix_fmt",
            format,
            "-strict",
            "-1",
            "a.y4m",
        ]);
        home.ffmpeg(&["-i", "a.y4m", "-frames:v", "1", "-f", "rawvideo", "-pix_fmt", "rgb24", "expected"]);
        let bytes = home.read("a.y4m");
        let mut source = Y4m::open(&bytes[..]).unwrap();
        for time_ms in [0, 40] {
            let frame = source.next_frame().unwrap().unwrap();
            assert_eq!(frame.time.as_millis(), time_ms);
            assert!(mean_difference(&frame.to_rgb().unwrap(), &home.read("expected")) < 2.5, "{format}");
        }
        assert!(source.next_frame().unwrap().is_none());
    }
}

#[test]
fn mjpeg_is_split_past_junk_torn_frames_and_thumbnails() {
    let good = std::fs::read(sample("cat")).unwrap();
    let with_thumbnail = [&good[..2], b"\xff\xe2\x00\x07\xff\xd8\xff\xd9\xff", &good[2..]].concat();
    let stream =
        [b"--frame\r\n\r\n", &good[..], b"\xff\x00junk", &good[..good.len() / 2], &with_thumbnail, b"\0\0"].concat();
    let mut source = Mjpeg::new(&stream[..], 30.0);
    assert!(source.next_frame().unwrap().unwrap().data == good);
    assert!(source.next_frame().unwrap().unwrap().data == with_thumbnail);
    assert!(source.next_frame().unwrap().is_none());
}

#[test]
fn a_webcam_frame_without_huffman_tables_decodes() {
    let home = Home::new();
    home.ffmpeg(&["-i", &sample("cat"), "-pix_fmt", "yuvj422p", "-huffman", "default", "frame.jpg"]);
    let whole = home.read("frame.jpg");
    let at = whole.windows(2).position(|marker| marker == b"\xff\xc4").unwrap();
    let stripped =
        [&whole[..at], &whole[at + 2 + usize::from(u16::from_be_bytes([whole[at + 2], whole[at + 3]]))..]].concat();
    assert!(!stripped.windows(2).any(|marker| marker == b"\xff\xc4"));
    let labelled = [&stripped[..2], b"\xff\xe0\0\x07AVI1\0", &stripped[2..]].concat();
    assert!([stripped, labelled].iter().all(|frame| decode_jpeg(frame) == decode_jpeg(&whole)));
}

#[test]
fn a_photo_is_turned_upright_under_every_exif_orientation_in_both_byte_orders() {
    let upright = image::open(sample("cat")).unwrap();
    let (left, right) = (upright.rotate270(), upright.rotate90());
    let stored = [
        upright.clone(),
        upright.fliph(),
        upright.rotate180(),
        upright.flipv(),
        right.fliph(),
        left.clone(),
        left.fliph(),
        right,
    ];
    let shown = |picture: &image::DynamicImage, exif: &[u8]| {
        let mut file = Vec::new();
        let mut encoder = image::codecs::jpeg::JpegEncoder::new_with_quality(&mut file, 95);
        encoder.set_exif_metadata(exif.to_vec()).unwrap();
        picture.write_with_encoder(encoder).unwrap();
        decode_jpeg(&file)
    };
    for (orientation, picture) in (1..).zip(&stored) {
        let big = [&b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"[..], &[orientation], &[0; 6]].concat();
        let little = [&b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"[..], &[orientation], &[0; 7]].concat();
        for exif in [big, little] {
            assert!(mean_difference(&shown(picture, &exif), &upright.to_rgb8()) < 3.0, "{orientation}");
        }
    }
    assert!(mean_difference(&shown(&upright, b"MM\0*\0\0\0\x08\0\x01\x01"), &upright.to_rgb8()) < 3.0);
}
