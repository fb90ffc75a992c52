//! The routes, and the threads behind them. They run at a low priority, so that browsers do not slow captions.

use std::net::TcpListener;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use axum::http::header;
use axum::routing::{get, post};
use axum::{Extension, Router, middleware};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use image::codecs::jpeg::JpegEncoder;
use thread_priority::{ThreadPriority, set_current_thread_priority};
use tokio::sync::Semaphore;

use super::guard::{Guard, guard};
use super::metrics::metrics;
use super::{Site, api};
use crate::sink::typeset::FONT;

const MOST_CONNECTIONS: usize = 256;
/// For a request's headers, which also closes a connection that is left idle.
const HEADER_PATIENCE: Duration = Duration::from_secs(15);
const MOST_HEADER_BYTES: usize = 64 << 10;
const JPEG_QUALITY: u8 = 75;
/// Of 99, where 50 is normal.
const PRIORITY: u8 = 20;

macro_rules! asset {
    ($name:literal) => {
        include_bytes!(concat!("../../../assets/web/", $name))
    };
}

const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &[u8]); 11] = [
    ("/", HTML, asset!("kiosk.html")),
    ("/setup", HTML, asset!("setup.html")),
    ("/style.css", "text/css; charset=utf-8", asset!("style.css")),
    ("/common.js", SCRIPT, asset!("common.js")),
    ("/kiosk.js", SCRIPT, asset!("kiosk.js")),
    ("/keyboard.js", SCRIPT, asset!("keyboard.js")),
    ("/setup.js", SCRIPT, asset!("setup.js")),
    ("/speech.js", SCRIPT, asset!("speech.js")),
    ("/translate.js", SCRIPT, asset!("translate.js")),
    ("/icon.svg", "image/svg+xml", asset!("icon.svg")),
    ("/font.ttf", "font/ttf", FONT),
];

pub fn start(listener: TcpListener, site: &Arc<Site>, checks: Guard) -> Result<()> {
    let router = router(Arc::clone(site), checks);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    in_background(move || runtime.block_on(accept(listener, router)));
    let site = Arc::clone(site);
    in_background(move || encode_pictures(&site));
    Ok(())
}

fn in_background(work: impl FnOnce() + Send + 'static) {
    thread::spawn(move || {
        PRIORITY.try_into().map(|priority| set_current_thread_priority(ThreadPriority::Crossplatform(priority))).ok();
        work();
    });
}

fn router(site: Arc<Site>, checks: Guard) -> Router {
    let with_file = |router: Router<_>, (path, kind, bytes): (&str, &'static str, &'static [u8])| {
        router.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind)], bytes) }))
    };
    (FILES.into_iter().fold(Router::new(), with_file))
        .route("/api/translate", post(api::translate))
        .route("/api/describe", post(api::describe))
        .route("/api/describe-now", post(api::describe_now))
        .route("/api/say-again", post(api::say_again))
        .route("/api/speech", post(api::speech))
        .route("/api/notices", post(api::post_notice))
        .route("/api/events", get(api::events))
        .route("/api/picture", get(api::picture))
        .route("/api/setup", get(api::setup))
        .route("/healthz", get(api::health))
        .route("/metrics", get(metrics))
        .layer(middleware::from_fn_with_state(Arc::new(checks), guard))
        .with_state(site)
}

/// axum's own loop bounds neither the connections nor the wait for a request.
async fn accept(listener: tokio::net::TcpListener, router: Router) {
    let seats = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(seat) = Arc::clone(&seats).acquire_owned().await {
        let Ok((stream, client)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        stream.set_nodelay(true).ok();
        let service = TowerToHyperService::new(Router::new().fallback_service(router.clone()).layer(Extension(client)));
        tokio::spawn(async move {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE).max_buf_size(MOST_HEADER_BYTES);
            http.serve_connection(TokioIo::new(stream), service).await.ok();
            drop(seat);
        });
    }
}

/// Each picture is encoded once, goes to all who are waiting for one, and is not kept.
fn encode_pictures(site: &Site) {
    for picture in site.desk.snapshots.receiver.iter().filter_map(|snapshot| snapshot().ok()) {
        let mut jpeg = Vec::new();
        if picture.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY)).is_ok() {
            site.pictures.send(jpeg.into()).ok();
        }
    }
}
