//! The routes that do something. docs/api.md is their reference.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::Site;
use super::guard::Staff;
use crate::desk::{Busy, Job, MOST_REQUEST_BYTES, Pending, Question, Reply};
use crate::event::{Event, State as CameraState};
use crate::translate::MOST_TEXT_BYTES;

const MOST_PHOTO_BYTES: usize = 16 << 20;
const MOST_SPOKEN_BYTES: usize = 4096;
const MOST_WAITING_SPEECHES: usize = 32;
const PICTURE_PATIENCE: Duration = Duration::from_secs(3);
const PING_INTERVAL: Duration = Duration::from_secs(5);

type Shared = State<Arc<Site>>;

pub struct Refusal(pub StatusCode, pub String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.0 {
            StatusCode::TOO_MANY_REQUESTS => Some([(header::RETRY_AFTER, "1")]),
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            _ => None,
        };
        (self.0, advice, Json(json!({"error": self.1}))).into_response()
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self(
            if error.is::<Busy>() { StatusCode::TOO_MANY_REQUESTS } else { StatusCode::BAD_REQUEST },
            format!("{error:#}"),
        )
    }
}

fn too_large(most_bytes: usize) -> Refusal {
    Refusal(StatusCode::PAYLOAD_TOO_LARGE, format!("it is over the limit of {most_bytes} bytes"))
}

fn busy<Cause>(_: Cause) -> Refusal {
    anyhow::Error::from(Busy).into()
}

/// A body that announces too much is refused unread.
async fn body(request: Request, most_bytes: usize) -> Result<Bytes, Refusal> {
    if axum::body::HttpBody::size_hint(request.body()).lower() > most_bytes as u64 {
        return Err(too_large(most_bytes));
    }
    axum::body::to_bytes(request.into_body(), most_bytes).await.map_err(|_| too_large(most_bytes))
}

async fn parsed<T: DeserializeOwned>(request: Request) -> Result<T, Refusal> {
    let bytes = body(request, MOST_REQUEST_BYTES).await?;
    let json = serde_json::from_reader(crate::text::reader(&bytes[..]));
    json.map_err(|error| Refusal(StatusCode::BAD_REQUEST, format!("the JSON is not as expected: {error}")))
}

async fn answer<T>(pending: Pending<T>) -> Result<Json<T>, Refusal> {
    let stopping = |_| Refusal(StatusCode::SERVICE_UNAVAILABLE, "jhalak is stopping".into());
    Ok(Json(pending.recv_async().await.map_err(stopping)??))
}

pub async fn translate(State(site): Shared, request: Request) -> Result<Json<Reply>, Refusal> {
    let question: Question = parsed(request).await?;
    if question.en.len() > MOST_TEXT_BYTES {
        return Err(too_large(MOST_TEXT_BYTES));
    }
    answer(site.desk.submit(|reply| Job::Translate(question, reply))).await
}

pub async fn post_notice(State(site): Shared, request: Request) -> Result<Json<Reply>, Refusal> {
    if request.extensions().get::<Staff>().is_none() {
        let advice = "notices need Authorization: Bearer TOKEN, with the token from --http-token-file";
        return Err(Refusal(StatusCode::UNAUTHORIZED, advice.into()));
    }
    let posting = parsed(request).await?;
    answer(site.desk.submit(|reply| Job::Post(posting, reply))).await
}

pub async fn describe(State(site): Shared, request: Request) -> Result<Json<Event>, Refusal> {
    let _turn = site.uploads.try_acquire().map_err(busy)?;
    let photo = body(request, MOST_PHOTO_BYTES).await?;
    answer(site.desk.submit(|reply| Job::Describe(photo.into(), reply))).await
}

pub async fn describe_now(State(site): Shared) -> StatusCode {
    site.desk.description_wanted.set(true);
    StatusCode::ACCEPTED
}

pub async fn say_again(State(site): Shared) -> StatusCode {
    site.desk.repeat_wanted.set(true);
    StatusCode::ACCEPTED
}

pub async fn speech(State(site): Shared, request: Request) -> Result<Response, Refusal> {
    #[derive(Deserialize)]
    struct Spoken {
        hi: String,
    }
    let Spoken { hi } = parsed(request).await?;
    if hi.len() > MOST_SPOKEN_BYTES {
        return Err(too_large(MOST_SPOKEN_BYTES));
    }
    // Each request holds a reference while it waits its turn.
    if Arc::strong_count(&site.last_speech) > MOST_WAITING_SPEECHES {
        return Err(busy(()));
    }
    let mut last = Arc::clone(&site.last_speech).lock_owned().await;
    let synthesize = move || {
        if let Some((_, sound)) = last.as_ref().filter(|(said, _)| *said == hi) {
            return Ok(sound.clone());
        }
        let sound = Bytes::from(site.speech.synthesize(&hi, &site.desk.stop)?);
        // Every browser asks for the same caption. What a visitor typed is not kept.
        if site.view.borrow().shows(&hi) {
            *last = Some((hi, sound.clone()));
        }
        anyhow::Ok(sound)
    };
    let sound = tokio::task::spawn_blocking(synthesize).await.map_err(anyhow::Error::from).flatten();
    let sound = sound.map_err(|error| Refusal(StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}")))?;
    Ok(([(header::CONTENT_TYPE, "audio/wav")], sound).into_response())
}

/// Waits for the next frame, so a slow browser simply gets fewer.
pub async fn picture(State(site): Shared) -> Response {
    let mut pictures = site.pictures.subscribe();
    site.desk.snapshot_wanted.set(true);
    match timeout(PICTURE_PATIENCE, pictures.recv()).await {
        Ok(Ok(jpeg)) => ([(header::CONTENT_TYPE, "image/jpeg")], jpeg).into_response(),
        _ => StatusCode::NO_CONTENT.into_response(),
    }
}

pub async fn events(State(site): Shared) -> Result<Response, Refusal> {
    let seat = Arc::clone(&site.streams).try_acquire_owned().map_err(busy)?;
    let (events, mut view) = (site.events.subscribe(), site.view.subscribe());
    view.mark_changed();
    let messages = stream::unfold((seat, events, view), |(seat, mut events, mut view)| async move {
        let message = loop {
            tokio::select! {
                biased;
                // A reader that has fallen behind skips events, as their numbers will show.
                event = events.recv() => if let Ok(json) = event { break sse::Event::default().data(&*json) },
                changed = view.changed() => {
                    changed.ok()?;
                    break sse::Event::default().event("view").json_data(&*view.borrow_and_update()).ok()?;
                }
            }
        };
        Some((Ok::<_, Infallible>(message), (seat, events, view)))
    });
    // Not a comment, which a page could not see and so could not miss.
    let ping = KeepAlive::new().interval(PING_INTERVAL).event(sse::Event::default().event("ping").data("{}"));
    Ok(Sse::new(messages).keep_alive(ping).into_response())
}

pub async fn setup(State(site): Shared) -> Json<Value> {
    let (view, readings) = (site.view.borrow().clone(), site.desk.readings().clone());
    Json(json!({"camera": view.camera, "paused": view.paused, "zones": site.zones, "readings": readings}))
}

pub async fn health(State(site): Shared) -> (StatusCode, Json<Value>) {
    let view = site.view.borrow();
    let is_well = view.ready && view.camera != Some(CameraState::CameraLost);
    let status = if is_well { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({"ready": view.ready, "camera": view.camera})))
}
