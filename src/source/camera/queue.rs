//! V4L2's calls and its queue of mapped buffers, single- and multi-planar.
//!
//! The v4l crate's own stream has no multi-planar capture, panics on drop after some faults, and lets child processes
//! inherit the device, so only its bindings are used.

#![allow(unsafe_code)]

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::mem::zeroed;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use v4l::buffer::{Flags, Type};
use v4l::capability;
use v4l::memory::Memory;
use v4l::v4l_sys::{
    v4l2_buffer, v4l2_capability, v4l2_fmtdesc, v4l2_format, v4l2_plane,
    v4l2_quantization_V4L2_QUANTIZATION_FULL_RANGE, v4l2_requestbuffers,
};
use v4l::v4l2::{self, vidioc};

use crate::source::wait_to_read;

const BUFFERS: u32 = 4;
/// The kernel's `VIDEO_MAX_PLANES`.
const MOST_PLANES: usize = 8;
/// No driver lists more; this ends the search if one never says so.
const MOST_FORMATS: u32 = 1000;

pub type FourCc = [u8; 4];

pub struct Format {
    pub code: FourCc,
    pub size: (u32, u32),
    /// One for each plane of memory.
    pub strides_bytes: Vec<usize>,
    pub full_range: bool,
}

pub struct Device {
    file: File,
    pub card: String,
    /// `None` for a node that gives no pictures, such as a webcam's second.
    kind: Option<u32>,
}

impl Device {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        // SAFETY: V4L2's structures are valid when zeroed, and this is the one that the request takes.
        let facts = unsafe { call(&file, vidioc::VIDIOC_QUERYCAP, zeroed::<v4l2_capability>())? };
        let abilities = capability::Flags::from(facts.device_caps);
        let kinds = [
            (capability::Flags::VIDEO_CAPTURE, Type::VideoCapture as u32),
            (capability::Flags::VIDEO_CAPTURE_MPLANE, Type::VideoCaptureMplane as u32),
        ];
        let kind = kinds.into_iter().find(|(ability, _)| abilities.contains(*ability)).map(|(_, kind)| kind);
        Ok(Self { file, card: String::from_utf8_lossy(&facts.card).trim_end_matches('\0').into(), kind })
    }

    pub fn formats(&self) -> Vec<FourCc> {
        let listed = |index| {
            // SAFETY: V4L2's structures are valid when zeroed, and this is the one that the request takes.
            let format = unsafe {
                call(&self.file, vidioc::VIDIOC_ENUM_FMT, v4l2_fmtdesc { index, type_: self.kind?, ..zeroed() })
            };
            Some(format.ok()?.pixelformat.to_le_bytes())
        };
        (0..MOST_FORMATS).map_while(listed).collect()
    }

    /// A driver may grant something other than what was asked. Its padding of rows is left as it was.
    pub fn set_format(&self, code: FourCc, (width, height): (u32, u32)) -> io::Result<Format> {
        let full_range = |quantization: u32| quantization == v4l2_quantization_V4L2_QUANTIZATION_FULL_RANGE;
        // SAFETY: both requests take a `v4l2_format`, which is valid when zeroed. Its type says which member of the
        // union the driver filled in, and both members begin with the width, height and pixel format.
        unsafe {
            let mut wanted = call(&self.file, vidioc::VIDIOC_G_FMT, v4l2_format { type_: self.kind(), ..zeroed() })?;
            let (pix, code) = (&mut wanted.fmt.pix, u32::from_le_bytes(code));
            if (pix.width, pix.height, pix.pixelformat) != (width, height, code) {
                wanted.fmt = zeroed();
                (wanted.fmt.pix.width, wanted.fmt.pix.height, wanted.fmt.pix.pixelformat) = (width, height, code);
            }
            let granted = call(&self.file, vidioc::VIDIOC_S_FMT, wanted)?.fmt;
            let (strides_bytes, full_range) = if self.is_multi_planar() {
                let planes = granted.pix_mp.plane_fmt.into_iter().take(granted.pix_mp.num_planes.into());
                (
                    planes.map(|plane| plane.bytesperline as usize).collect(),
                    full_range(granted.pix_mp.quantization.into()),
                )
            } else {
                (vec![granted.pix.bytesperline as usize], full_range(granted.pix.quantization))
            };
            let (code, size) = (granted.pix.pixelformat.to_le_bytes(), (granted.pix.width, granted.pix.height));
            Ok(Format { code, size, strides_bytes, full_range })
        }
    }

    fn kind(&self) -> u32 {
        self.kind.unwrap_or(Type::VideoCapture as u32)
    }

    fn is_multi_planar(&self) -> bool {
        self.kind == Some(Type::VideoCaptureMplane as u32)
    }

    /// Queries, queues or dequeues a buffer. A single-planar one is described as one plane.
    fn buffer(&self, request: vidioc::_IOC_TYPE, index: u32) -> io::Result<Buffer> {
        // SAFETY: these three requests take a `v4l2_buffer`, which is valid when zeroed. `planes` outlives the call and
        // is as long as `length` says. For mapped memory, the unions hold offsets.
        unsafe {
            let mut planes: [v4l2_plane; MOST_PLANES] = zeroed();
            let mut buffer = v4l2_buffer { index, type_: self.kind(), memory: Memory::Mmap as u32, ..zeroed() };
            if self.is_multi_planar() {
                (buffer.m.planes, buffer.length) = (planes.as_mut_ptr(), MOST_PLANES as u32);
            }
            let buffer = call(&self.file, request, buffer)?;
            let planes = if self.is_multi_planar() {
                let described = |p: &v4l2_plane| Plane::new(p.m.mem_offset, p.length, p.data_offset, p.bytesused);
                planes.iter().take(buffer.length as usize).map(described).collect()
            } else {
                [Plane::new(buffer.m.offset, buffer.length, 0, buffer.bytesused)].into_iter().collect()
            };
            Ok(Buffer { index: buffer.index, is_corrupt: Flags::from(buffer.flags).contains(Flags::ERROR), planes })
        }
    }
}

/// # Safety
/// `T` must be the structure that `request` takes, and any pointer in it must be valid for the call.
unsafe fn call<T>(file: &File, request: vidioc::_IOC_TYPE, mut argument: T) -> io::Result<T> {
    loop {
        // SAFETY: the caller vouches for the argument.
        match unsafe { v4l2::ioctl(file.as_raw_fd(), request, (&raw mut argument).cast()) } {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            outcome => return outcome.map(|()| argument),
        }
    }
}

struct Buffer {
    index: u32,
    is_corrupt: bool,
    planes: heapless::Vec<Plane, MOST_PLANES>,
}

struct Plane {
    map_offset: u32,
    length: usize,
    used: std::ops::Range<usize>,
}

impl Plane {
    fn new(map_offset: u32, length: u32, start: u32, end: u32) -> Self {
        Self { map_offset, length: length as usize, used: start as usize..end.min(length) as usize }
    }
}

struct Mapping {
    start: *mut libc::c_void,
    length: usize,
}

// SAFETY: a mapping belongs to the process, not to a thread.
unsafe impl Send for Mapping {}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the whole of a live mapping, and slices of it borrow the queue that owns it.
        unsafe { v4l2::munmap(self.start, self.length).ok() };
    }
}

/// Dropping it unmaps the buffers and closes the device, which stops the stream whatever state the driver is in.
pub struct Queue {
    mappings: Vec<Vec<Mapping>>,
    device: Device,
    /// The buffer that the driver is not writing to.
    held: Option<Buffer>,
}

impl Queue {
    pub fn start(device: Device) -> io::Result<Self> {
        let (type_, memory) = (device.kind(), Memory::Mmap as u32);
        // SAFETY: V4L2's structures are valid when zeroed, and this is the one that the request takes.
        let granted = unsafe {
            call(
                &device.file,
                vidioc::VIDIOC_REQBUFS,
                v4l2_requestbuffers { count: BUFFERS, type_, memory, ..zeroed() },
            )?
        };
        let map = |&Plane { map_offset, length, .. }: &Plane| {
            let (anywhere, fd) = (std::ptr::null_mut(), device.file.as_raw_fd());
            // SAFETY: a new mapping at an address of the kernel's choice touches no existing memory.
            let start =
                unsafe { v4l2::mmap(anywhere, length, libc::PROT_READ, libc::MAP_SHARED, fd, map_offset as _)? };
            Ok(Mapping { start, length })
        };
        let mut mappings = Vec::new();
        for index in 0..granted.count {
            let planes = device.buffer(vidioc::VIDIOC_QUERYBUF, index)?.planes;
            mappings.push(planes.iter().map(map).collect::<io::Result<_>>()?);
            device.buffer(vidioc::VIDIOC_QBUF, index)?;
        }
        // SAFETY: the request takes the buffers' type.
        unsafe { call(&device.file, vidioc::VIDIOC_STREAMON, type_)? };
        Ok(Self { mappings, device, held: None })
    }

    /// Hands back the last frame and waits for the next.
    pub fn advance(&mut self, patience: Duration, stop: &crate::clock::Stop) -> io::Result<()> {
        if let Some(buffer) = self.held.take() {
            self.device.buffer(vidioc::VIDIOC_QBUF, buffer.index)?;
        }
        wait_to_read(&self.device.file, patience, stop)?;
        self.held = Some(self.device.buffer(vidioc::VIDIOC_DQBUF, 0)?);
        Ok(())
    }

    /// The planes of the frame last waited for; none, if the driver calls it corrupt.
    pub fn planes(&self) -> impl Iterator<Item = &[u8]> {
        let buffer = self.held.iter().filter(|buffer| !buffer.is_corrupt);
        let planes = buffer.flat_map(|buffer| self.mappings[buffer.index as usize].iter().zip(&buffer.planes));
        planes.map(|(mapping, plane)| {
            // SAFETY: the mapping lives as long as `self`, and the driver leaves a dequeued buffer alone until
            // `advance`, which needs `&mut self`.
            let bytes = unsafe { std::slice::from_raw_parts(mapping.start.cast::<u8>(), mapping.length) };
            bytes.get(plane.used.clone()).unwrap_or_default()
        })
    }
}
