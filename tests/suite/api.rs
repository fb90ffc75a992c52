//! The HTTP API, and who may use it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::cable::Cable;
use crate::http::Client;
use crate::running::{Lines, eventually};
use crate::support::*;

const TOKEN: &str = "0123456789abcdef";
const STAFF: (&str, &str) = ("Authorization", "Bearer 0123456789abcdef");

#[test]
fn each_route_answers_as_documented() {
    let home = Home::new();
    let mut jhalak = home.watch("cat", &["--http", "127.0.0.1:0", "--rotate", "90"]);
    let api = Client::of(&mut jhalak);
    jhalak.out.until("caption");
    let mut stream = api.stream("/api/events");
    stream.until(r#""captions":[{"#);
    assert_eq!(api.post("/api/describe-now", &json!({})).0, 202);
    assert_eq!(stream.json(r#""type":"caption""#), jhalak.out.json("caption"));

    let (status, reply) = api.post("/api/translate", &json!({"en": "a <mask> in a field", "tags": ["elephant"]}));
    assert!(status == 200 && reply["hi"].as_str().unwrap().contains("हाथी") && reply["warnings"].is_array(), "{reply}");
    assert!(api.post("/api/translate", &json!({"text": "a dog"})).1["error"].as_str().unwrap().contains("`en`"));
    let (_, described) = api.post_bytes("/api/describe", &[], &std::fs::read(sample("astronaut")).unwrap());
    assert_eq!(described["en"], events(&home.jhalak(&["describe", &sample("astronaut"), "--json"]))[0]["en"]);
    assert_eq!(api.post_bytes("/api/describe", &[], b"not a photo").0, 400);

    let (upright, shown) =
        (image::open(sample("cat")).unwrap(), image::load_from_memory(&api.get("/api/picture").1).unwrap());
    assert_eq!((shown.width(), shown.height()), (upright.height(), upright.width()));
    assert_eq!(api.get("/healthz").0, 200);
    let metrics = String::from_utf8(api.get("/metrics").1).unwrap();
    for line in [
        r#"events_total{type="caption"} 2"#,
        r#"events_total{type="camera_lost"} 0"#,
        r#"output_up{output="stdout"} 1"#,
    ] {
        assert!(metrics.contains(&format!("\njhalak_{line}\n")), "{metrics}");
    }
}

#[test]
fn other_sites_other_names_and_strangers_are_refused() {
    let home = Home::new();
    let open = home.jhalak(&["run", "--no-camera", "--http", "0.0.0.0:0"]);
    assert!(open.status.code() == Some(2) && String::from_utf8_lossy(&open.stderr).contains("needs a token"));

    let mut jhalak = home.run(&["--no-camera", "--http", "127.0.0.1:0", "--http-host", "kiosk.test"]);
    let api = Client::of(&mut jhalak);
    let status =
        |api: &Client, path: &str, headers: &[(&str, &str)]| api.send("GET", path, headers, b"").status().as_u16();
    for (header, expected) in [
        (("Host", "localhost:80"), 200),
        (("Host", "kiosk.test"), 200),
        (("Origin", &*api.url("")), 200),
        (("Host", "127.0.0.1.elsewhere.test"), 403),
        (("Origin", "http://elsewhere.test"), 403),
        (("Origin", "null"), 403),
        (("Sec-Fetch-Site", "cross-site"), 403),
    ] {
        assert_eq!(status(&api, "/api/setup", &[header]), expected, "{header:?}");
    }
    assert_eq!(api.post_bytes("/api/notices", &[STAFF], br#"{"en": "Hello."}"#).0, 401);

    let mut command = home.bare(&["run", "--no-camera", "--http", "127.0.0.1:0"]);
    let mut jhalak = command.env("JHALAK_HTTP_TOKEN", TOKEN).spawn().unwrap().into();
    let api = Client::of(&mut jhalak);
    for path in
        ["/", "/setup", "/api/picture", "/api/events", "/metrics", "/?token=0123456789abcdeg", "/healthz/../metrics"]
    {
        assert_eq!(status(&api, path, &[("Authorization", "Bearer ")]), 401, "{path}");
    }
    let login = api.send("GET", &format!("/?token={TOKEN}"), &[], b"");
    let cookie = ("Cookie", login.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap());
    assert_eq!([cookie, STAFF].map(|header| status(&api, "/metrics", &[header])), [200, 200]);
    assert_eq!(
        [cookie, STAFF].map(|header| api.post_bytes("/api/notices", &[header], br#"{"en": "Hello."}"#).0),
        [401, 200]
    );
}

#[test]
fn too_much_or_too_often_is_refused_without_being_read() {
    let home = Home::new();
    let mut jhalak = home.run(&["--no-camera", "--http", "127.0.0.1:0"]);
    let api = Client::of(&mut jhalak);
    let first_line = |request: String| {
        let mut stream = TcpStream::connect(("127.0.0.1", api.port)).unwrap();
        write!(stream, "{request}\r\nHost: localhost\r\n\r\n").unwrap();
        (BufReader::new(&stream).lines().next().unwrap().unwrap(), stream)
    };
    for (route, bytes) in [("translate", 65_537), ("describe", 17 << 20)] {
        assert!(first_line(format!("POST /api/{route} HTTP/1.1\r\nContent-Length: {bytes}")).0.contains("413"));
    }
    assert_eq!(api.post("/api/translate", &json!({"en": "a ".repeat(9000)})).0, 413);
    let streams: Vec<_> = (0..65).map(|_| first_line("GET /api/events HTTP/1.1".into())).collect();
    assert!(streams[63].0.contains("200") && streams[64].0.contains("429"));
    assert!((0..5000).any(|_| api.post("/api/say-again", &json!({})).0 == 429));
    eventually(|| (api.post("/api/translate", &json!({"en": "a dog"})).0 == 200).then_some(()));
}

#[test]
fn a_browser_that_stops_reading_holds_up_no_caption() {
    let home = Home::new();
    let mut jhalak = home.blink(&["--http", "127.0.0.1:0"]);
    let api = Client::of(&mut jhalak);
    let mut stalled = TcpStream::connect(("127.0.0.1", api.port)).unwrap();
    // Far more than its socket holds, so the server is soon blocked on it.
    stalled.write_all("GET /font.ttf HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(200).as_bytes()).unwrap();
    let mut stream = api.stream("/api/events");
    let first = stream.json("seq")["seq"].as_u64().unwrap();
    stream.until(&format!("\"seq\":{},", first + 100));
}

#[test]
fn a_notice_holds_the_display_and_is_spoken_first_until_it_expires_and_the_glossary_reloads() {
    let (home, cable) = (Home::new(), Cable::new());
    home.write("token", TOKEN);
    home.write("glossary.csv", "Train {n} is {m} minutes late.,गाड़ी संख्या {n} {m} मिनट की देरी से चल रही है।\n");
    let speech = [
        "--speak",
        "--speech-command",
        "sh -c 'tee -a spoken | espeak-ng -v hi --stdin --stdout'",
        "--speech-player",
        "dd of=heard.wav",
    ];
    let flags =
        ["--http", "127.0.0.1:0", "--http-token-file", "token", "--glossary", "glossary.csv", "--serial", &cable.path];
    let mut jhalak = home.watch("cat", &[&flags[..], &speech].concat());
    let (api, mut display) = (Client::of(&mut jhalak), Lines::of(cable.master.try_clone().unwrap()));
    let post = |path: &str, body: serde_json::Value| api.post_bytes(path, &[STAFF], body.to_string().as_bytes());
    let times_spoken = |text: &str| String::from_utf8(home.read("spoken")).unwrap().matches(text).count();
    let caption = display.until("बिल्ली");
    eventually(|| (times_spoken(&caption) == 1).then_some(()));

    let late = "गाड़ी संख्या 12864 20 मिनट की देरी से चल रही है।";
    assert_eq!(post("/api/notices", json!({"id": "t", "en": "Train 12864 is 20 minutes late."})).1["hi"], late);
    display.until(late);
    eventually(|| (times_spoken(late) == 1).then_some(()));
    post("/api/say-again", json!({}));
    eventually(|| (times_spoken(late) == 2).then_some(()));
    jhalak.out.until("caption");
    post("/api/describe-now", json!({}));
    jhalak.out.until("caption");

    let hostile = "यह $(touch injected) है और `touch injected` भी है";
    post("/api/notices", json!({"id": "t", "en": hostile, "expires_in_s": 3}));
    assert_eq!([(); 2].map(|()| display.until("")), [hostile; 2]);
    assert_eq!(display.until("बिल्ली"), caption);
    assert!(times_spoken(hostile) == 1 && !home.path("injected").exists() && home.read("heard.wav").len() > 44);
    assert_eq!(post("/api/notices", json!({"en": "Hello.", "expires": 5})).0, 400);

    for (saved, warns) in [("Thank you.,शुक्रिया जी।\n", false), ("Thank you.,\n", true)] {
        home.write("glossary.csv", saved);
        assert_eq!(post("/api/translate", json!({"en": "Thank you."})).1["hi"], "शुक्रिया जी।");
        warns.then(|| jhalak.log.until("row 1: its Hindi is missing"));
    }
}

#[test]
fn a_slow_voice_skips_to_the_newest_caption() {
    let home = Home::new();
    home.film("film.y4m", 8, &[("cat", 2), ("coffee", 2), ("astronaut", 2)]);
    // It finishes its first sentence only once the last caption has been printed.
    let player = "sh -c 'until [ -e printed ]; do sleep 0.1; done'";
    let mut jhalak = home.run(&[
        "film.y4m",
        "--realtime",
        "--speak",
        "--speech-player",
        player,
        "--speech-command",
        "sh -c 'cat >>spoken; echo RIFF'",
    ]);
    jhalak.out.until("A person");
    home.write("printed", "");
    jhalak.out.all();
    let spoken = String::from_utf8(home.read("spoken")).unwrap();
    assert_each_contains(&spoken.lines().collect::<Vec<_>>(), &["झलक", "बिल्ली", "व्यक्ति"]);
    assert_refused(
        &home.jhalak(&["run", "film.y4m", "--speak", "--speech-command", "absent"]),
        &["absent", "apt install"],
    );
}
