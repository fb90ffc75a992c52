//! The pages, in a real browser.

use serde_json::json;

use crate::broker::Mosquitto;
use crate::browser::Browser;
use crate::http::Client;
use crate::support::*;

const SCRIPT: &str = "<script>alert(1)</script><img src=x onerror=alert(2)>";
const ENTER: char = '\u{e007}';

#[test]
fn the_kiosk_shows_and_speaks_captions_at_any_size_and_recovers_from_a_restart() {
    let (home, address) = (Home::new(), format!("127.0.0.1:{}", free_port()));
    let mut jhalak = home.watch("cat", &["--http", &address]);
    let browser = Browser::open(&Client::of(&mut jhalak).url("/"));
    let caption = jhalak.out.json("caption");
    ["hi", "en"].iter().for_each(|key| browser.until_text("#caption", caption[key].as_str().unwrap()));
    browser.until("$('#picture').naturalWidth > 0 && document.fonts.check('1em Jhalak')");
    for (width, height) in [(1920, 1080), (800, 480), (390, 844), (1080, 1920)] {
        browser.resize(width, height);
        let is_in_view = "e => { const r = e.getBoundingClientRect(); return r.height > 0 && r.top >= 0 && r.left >= 0 \
            && r.bottom <= innerHeight && r.right <= innerWidth && e.scrollHeight <= e.clientHeight }";
        browser
            .until(&format!("[...document.querySelectorAll('main, #stage, body > nav button')].every({is_in_view})"));
    }
    browser.click("#again");
    browser.until("'speaking' in document.body.dataset");
    browser.type_into("#describe", &ENTER.to_string());
    assert_eq!(jhalak.out.json("caption")["en"], caption["en"]);
    assert_eq!(browser.errors(), json!([]));

    drop(jhalak);
    browser.until_text("#veil", "Reconnecting");
    assert_eq!(browser.evaluate("$('#caption').innerText.trim()"), "");
    home.film("film.y4m", 4, &[("astronaut", 6), ("black", 4)]);
    let jhalak = home.run(&["film.y4m", "--loop", "--realtime", "--http", &address, "--ignore", "0,0.9,0.2,1"]);
    browser.until_text("#caption", "व्यक्ति");
    browser.until_text("#veil", "covered");
    browser.until_text("#recent", "person");

    browser.visit(&format!("http://{address}/setup"));
    for (part, text) in
        [("#boxes", "person · व्यक्ति"), ("#boxes", "ignore"), ("#stages", "detector"), ("#outputs", "working")]
    {
        browser.until_text(part, text);
    }
    drop(jhalak);
    let _jhalak = home.run(&["/dev/video987", "--wait", "--http", &address]);
    browser.visit(&format!("http://{address}/"));
    browser.until_text("#veil", "disconnected");
}

#[test]
fn a_visitor_translates_with_the_view_as_tags_and_leaves_nothing_behind() {
    let home = Home::new();
    let mut jhalak = home.watch("cat", &["--http", "127.0.0.1:0"]);
    let browser = Browser::open(&Client::of(&mut jhalak).url("/"));
    browser.resize(1280, 800);
    browser.until_text("#caption", "cat");
    browser.click("#open");
    browser.type_into("#english", &format!("a <mask> on a bed{ENTER}"));
    browser.until_text("#hindi", "बिल्ली");

    browser.click("#clear");
    ["1) :nth-child(1)", "1) :nth-child(2)", "4) :last-child", "1) :nth-child(3)"]
        .iter()
        .for_each(|key| browser.click(&format!("#keyboard > :nth-child({key}")));
    assert_eq!(browser.evaluate("$('#english').value"), "13");

    browser.type_into("#english", " is for Zorblax.");
    browser.click("#translate");
    browser.until_text("#warnings", "Written by sound, not translated: Zorblax");
    // From here on, long waits pass at once.
    browser.evaluate("(real => { window.setTimeout = (work, ms) => real(work, ms > 30000 ? 50 : ms) })(setTimeout)");
    browser.click("#english");
    browser
        .until("!$('#translator').open && $('#english').value === '' && !document.body.innerHTML.includes('Zorblax')");
    browser.click("#open");
    // Undo, then redo.
    for keys in ["\u{e009}z", "\u{e009}\u{e008}z"] {
        browser.type_into("#english", keys);
        assert_eq!(browser.evaluate("$('#english').value"), "");
    }
    assert_eq!(browser.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])"), r#"[{},{},""]"#);
    jhalak.end(nix::sys::signal::Signal::SIGTERM);
    assert!(![jhalak.out.all(), jhalak.log.all()].concat().concat().contains("Zorblax"));
}

#[test]
fn without_a_camera_the_page_translates_and_markup_stays_text_even_in_a_notice() {
    let (home, broker) = (Home::new(), Mosquitto::start(""));
    home.write("token", "0123456789abcdef+/=\n");
    let flags = ["run", "--no-camera", "--http", "127.0.0.1:0", "--http-token-file", "token", "--mqtt", &broker.url()];
    // With no models pulled, because it needs no detector.
    let mut jhalak = home.bare(&flags).spawn().unwrap().into();
    let browser = Browser::open(&Client::of(&mut jhalak).url("/?token=0123456789abcdef+/="));
    assert_eq!(browser.evaluate("location.search"), "");
    browser.until_text("#prompt", "Type in English");
    browser.type_into("#english", &format!("The museum is closed.{ENTER}"));
    browser.until_text("#hindi", "बंद है");

    browser.click("#clear");
    browser.type_into("#english", &format!("यह केवल सादा पाठ है और कुछ नहीं {SCRIPT}{ENTER}"));
    browser.until_text("#hindi", SCRIPT);
    broker.listen("jhalak/camera/available").out.until("online");
    broker.publish("jhalak/camera/notice", &json!({"id": 1, "en": SCRIPT}).to_string(), &[]);
    browser.until_text("#notice", SCRIPT);
    browser.until("'speaking' in document.body.dataset");
    assert_eq!(browser.evaluate("document.querySelectorAll('body script, img[src=x]').length"), 0);
    broker.publish("jhalak/camera/notice", r#"{"id": 1, "expires_in_s": 0}"#, &[]);
    browser.until("$('#notice').hidden");
    assert_eq!(browser.errors(), json!([]));
}
