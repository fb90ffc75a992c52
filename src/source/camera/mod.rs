//! A V4L2 camera.

mod queue;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use image::ImageFormat;

use self::queue::{Device, Format, FourCc, Queue};
use super::{Encoding, FRAME_PATIENCE, Frame, Layout, PixelFormat, Source};
use crate::clock::Stop;

/// Drivers round this to the nearest size that they have.
const WANTED_SIZE_PX: (u32, u32) = (640, 480);
const COMMAND_ADVICE: &str = "take its frames from a program, as in --command 'rpicam-vid -t 0 -n --codec mjpeg -o -'";
const YUV420: PixelFormat = PixelFormat::Planar { across: 2, down: 2 };

/// Best first: colour that needs no decoding, then JPEG (`None`), then grey.
const FORMATS: [(&FourCc, Option<PixelFormat>); 12] = [
    (b"YUYV", Some(PixelFormat::Yuyv)),
    (b"UYVY", Some(PixelFormat::Uyvy)),
    (b"NV12", Some(PixelFormat::Nv12)),
    (b"NV21", Some(PixelFormat::Nv21)),
    (b"YU12", Some(YUV420)),
    (b"NM12", Some(PixelFormat::Nv12)),
    (b"YM12", Some(YUV420)),
    (b"RGB3", Some(PixelFormat::Rgb)),
    (b"BGR3", Some(PixelFormat::Bgr)),
    (b"MJPG", None),
    (b"JPEG", None),
    (b"GREY", Some(PixelFormat::Grey)),
];

/// What a device node says of itself.
pub struct CameraFacts {
    pub card: String,
    /// Empty for a node that gives no pictures.
    pub formats: Vec<String>,
    /// The format that `run` would ask for.
    pub choice: Result<String>,
}

/// Disturbs no program that is using the camera.
pub fn examine_camera(path: &Path) -> Result<CameraFacts> {
    let device = Device::open(path).map_err(explain)?;
    let offered = device.formats();
    let choice = choose_format(&offered, None).map(|code| name(&code));
    Ok(CameraFacts { formats: offered.iter().map(name).collect(), card: device.card, choice })
}

pub fn camera_format_names() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().filter_map(|(code, _)| str::from_utf8(*code).ok())
}

pub struct Camera {
    queue: Queue,
    encoding: Encoding,
    /// Each plane's size, for formats that keep their planes apart.
    planes_bytes: Vec<usize>,
    joined: Vec<u8>,
    first_frame_at: Option<Instant>,
    stop: Stop,
}

impl Camera {
    pub fn open(path: &Path, wanted_format: Option<&str>, stop: &Stop) -> Result<Self> {
        let device = Device::open(path).map_err(explain)?;
        let code = choose_format(&device.formats(), wanted_format)?;
        let granted = device.set_format(code, WANTED_SIZE_PX).map_err(explain)?;
        let (encoding, planes_bytes) = (encoding_of(&granted)?, planes_bytes(&granted)?);
        let queue = Queue::start(device).map_err(explain)?;
        let Format { code, size: (width, height), strides_bytes, .. } = granted;
        log::info!("camera: {width}x{height} {}, bytes a row {strides_bytes:?}", name(&code));
        Ok(Self { queue, encoding, planes_bytes, joined: Vec::new(), first_frame_at: None, stop: stop.clone() })
    }
}

impl Source for Camera {
    fn next_frame(&mut self) -> Result<Option<Frame<'_>>> {
        self.queue.advance(FRAME_PATIENCE, &self.stop).map_err(explain)?;
        // A corrupt or torn frame is passed on short, to be counted and skipped like any other that does not decode.
        let data = if self.planes_bytes.len() == 1 {
            self.queue.planes().next().unwrap_or_default()
        } else {
            self.joined.clear();
            for (plane, &bytes) in self.queue.planes().zip(&self.planes_bytes) {
                self.joined.extend_from_slice(plane.get(..bytes).unwrap_or_default());
            }
            &self.joined
        };
        let time = self.first_frame_at.get_or_insert_with(Instant::now).elapsed();
        Ok(Some(Frame { time, data, encoding: self.encoding }))
    }
}

fn name(code: &FourCc) -> String {
    String::from_utf8_lossy(code).into()
}

fn choose_format(offered: &[FourCc], wanted: Option<&str>) -> Result<FourCc> {
    ensure!(!offered.is_empty(), "it gives no pictures; `jhalak doctor` lists the devices that do");
    let usable = |code: &FourCc| offered.contains(code) && wanted.is_none_or(|wanted| wanted.as_bytes() == code);
    FORMATS.iter().map(|(code, _)| **code).find(usable).with_context(|| {
        let names = offered.iter().map(name).collect::<Vec<_>>().join(", ");
        match wanted {
            Some(wanted) => format!("it does not offer {wanted}, only {names}; change --camera-format"),
            None => {
                format!("it offers only raw Bayer or other formats that jhalak cannot read ({names}); {COMMAND_ADVICE}")
            }
        }
    })
}

fn encoding_of(format: &Format) -> Result<Encoding> {
    let (_, pixels) = FORMATS.iter().find(|(code, _)| **code == format.code).with_context(|| {
        format!("its driver chose the format {}, which jhalak cannot read; {COMMAND_ADVICE}", name(&format.code))
    })?;
    let Some(pixels) = *pixels else { return Ok(Encoding::Compressed(ImageFormat::Jpeg)) };
    let (size, stride_bytes) = ((format.size.0.into(), format.size.1.into()), format.strides_bytes.first());
    Ok(Encoding::Raw(Layout::new(pixels, size, stride_bytes.copied().unwrap_or(0), format.full_range)?))
}

/// Joined end to end at these sizes, separate planes are the format's single-planar twin.
fn planes_bytes(format: &Format) -> Result<Vec<usize>> {
    let rows = format.size.1 as usize;
    Ok(match format.strides_bytes[..] {
        [_] => vec![0],
        [luma, chroma] if chroma == luma => vec![luma * rows, chroma * rows.div_ceil(2)],
        [luma, u, v] if [u, v] == [luma.div_ceil(2); 2] => {
            vec![luma * rows, u * rows.div_ceil(2), v * rows.div_ceil(2)]
        }
        _ => anyhow::bail!("its planes are padded unevenly; choose another with --camera-format, or {COMMAND_ADVICE}"),
    })
}

fn explain(error: io::Error) -> anyhow::Error {
    match (error.kind(), error.raw_os_error()) {
        (ErrorKind::NotFound, _) => anyhow!("there is no such camera; plug one in, or name a file"),
        (ErrorKind::ResourceBusy, _) => {
            anyhow!("the camera is busy; stop the program that is using it (`fuser -v` names it)")
        }
        (ErrorKind::PermissionDenied, _) => anyhow!("permission denied; add this user to the video group"),
        (ErrorKind::TimedOut, _) => anyhow!("{error}; check the camera's cable and power"),
        (_, Some(libc::ENOTTY)) => anyhow!("it is not a V4L2 camera; look for one in /dev/v4l/by-id"),
        (_, Some(libc::ENODEV | libc::ENXIO)) => anyhow!("the camera is gone; check its cable"),
        _ => anyhow!("the camera does not stream ({error}); if it is a ribbon-cable camera, {COMMAND_ADVICE}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_without_decoding_is_preferred_unless_another_format_is_named() {
        let offered = [*b"GREY", *b"MJPG", *b"NV12"];
        assert_eq!(&choose_format(&offered, None).unwrap(), b"NV12");
        assert_eq!(&choose_format(&offered[..2], None).unwrap(), b"MJPG");
        assert_eq!(&choose_format(&offered, Some("GREY")).unwrap(), b"GREY");
        assert!(choose_format(&offered, Some("YUYV")).unwrap_err().to_string().contains("only GREY, MJPG, NV12"));
    }

    #[test]
    fn a_ribbon_cable_camera_gets_a_way_out() {
        let bayer_only = choose_format(&[*b"RG10", *b"pRAA"], None).unwrap_err().to_string();
        assert!(["Bayer", "RG10", "rpicam-vid"].iter().all(|part| bayer_only.contains(part)), "{bayer_only}");
        assert!(explain(io::Error::from_raw_os_error(libc::EINVAL)).to_string().contains("rpicam-vid"));
    }

    #[test]
    fn the_granted_stride_is_honoured() {
        let granted = Format { code: *b"YUYV", size: (640, 480), strides_bytes: vec![1408], full_range: false };
        let Encoding::Raw(layout) = encoding_of(&granted).unwrap() else { panic!("YUYV is raw") };
        assert_eq!(layout.frame_bytes(), 479 * 1408 + 1280);
    }
}
