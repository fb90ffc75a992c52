//! `--captioner smolvlm` and `both`, with the real SmolVLM2-256M.

use std::io::{BufRead, BufReader};

use jhalak::store::{Role, Store};
use serde_json::Value;

use crate::support::*;

fn home() -> Home {
    Store::new(Some(&MODELS)).pull(Role::Smolvlm).unwrap();
    Home::new()
}

fn captions_by<'a>(events: &'a [Value], captioner: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["captioner"] == captioner).collect()
}

#[test]
fn a_detailed_caption_is_one_plain_sentence_in_both_languages() {
    let events =
        events(&home().jhalak(&["describe", "--json", "--captioner", "smolvlm", &sample("cat"), &sample("rocket")]));
    assert_each_contains(&said(&events), &["cat", "launch"]);
    for english in said(&events) {
        assert!(english.starts_with('A') && english.find('.') == Some(english.len() - 1), "{english}");
    }
    assert_eq!(captions_by(&events, "smolvlm").len(), 2);
    assert!(events[0]["hi"].as_str().unwrap().contains("बिल्ली"));
}

#[test]
fn a_question_is_answered_for_each_picture_in_both_languages() {
    let question = "What is this?";
    let events = events(&home().jhalak(&["describe", "--json", "--ask", question, &sample("cat"), &sample("coffee")]));
    assert_each_contains(&said(&events), &["cat", "coffee"]);
    assert!(events[0]["hi"].as_str().unwrap().contains("बिल्ली"));
}

#[test]
fn from_a_file_every_quick_caption_is_followed_by_a_detailed_one_with_its_id() {
    let home = home();
    home.film("film.y4m", 8, &[("cat", 2), ("coffee", 2)]);
    let events = events(&home.jhalak(&["run", "film.y4m", "--json", "--captioner", "both", "--frames", "2"]));
    let (quick, detailed) = (captions_by(&events, "r3"), captions_by(&events, "smolvlm"));
    assert_each_contains(&detailed.iter().map(|e| e["en"].as_str().unwrap()).collect::<Vec<_>>(), &["cat", "cup"]);
    assert_eq!(quick.len(), 2);
    assert!(quick.iter().zip(&detailed).all(|(q, d)| q["id"] == d["id"] && q["seq"].as_u64() < d["seq"].as_u64()));
    assert!(events.is_sorted_by(|a, b| a["seq"].as_u64() < b["seq"].as_u64()));
}

#[test]
fn detailed_captions_run_on_idle_priority_threads_and_nothing_else_does() {
    const SCHED_IDLE: &str = "5";
    let mut child = home().start(&["run", &sample("cat"), "--json", "--captioner", "both", "--loop", "--realtime"]);
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let detailed = lines.any(|line| line.unwrap().contains("smolvlm"));
    let threads = std::fs::read_dir(format!("/proc/{}/task", child.id())).unwrap();
    let stats: Vec<_> =
        threads.map(|task| std::fs::read_to_string(task.unwrap().path().join("stat")).unwrap()).collect();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(detailed && stats.iter().any(|stat| stat.contains("(background")));
    for stat in stats {
        assert_eq!(stat.split(' ').nth(40) == Some(SCHED_IDLE), stat.contains("(background"), "{stat}");
    }
}

#[test]
fn without_the_model_or_a_network_the_error_names_the_command_that_pulls_it() {
    let home = Home::new();
    let describe = |more: &[&str]| {
        let mut command = home.bare(&["describe", &sample("cat"), "--captioner", "smolvlm"]);
        command.args(more).env("HF_ENDPOINT", format!("http://127.0.0.1:{}", free_port())).output().unwrap()
    };
    assert_refused(&describe(&[]), &["SmolVLM2-256M", "`jhalak models pull smolvlm`"]);
    assert_refused(&describe(&["--vlm", "smolvlm-500m"]), &["SmolVLM2-500M", "`jhalak models pull smolvlm-500m`"]);
    assert_refused(&describe(&["--models", "."]), &["missing", "`jhalak models pull smolvlm --models .`"]);
}

#[test]
fn options_past_their_limits_or_for_the_wrong_captioner_are_a_wrong_call() {
    let long = "why ".repeat(300);
    for flags in [&["--frames", "9"][..], &["--ask", &long], &["--ask", " "], &["--ask", "Why?", "--captioner", "r3"]] {
        let output = Home::new().jhalak(&[&["describe", "a.jpg"], flags].concat());
        assert_eq!(output.status.code(), Some(2), "{flags:?}");
    }
}
