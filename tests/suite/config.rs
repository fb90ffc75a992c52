//! The config file, and `doctor`.

use crate::broker::Mosquitto;
use crate::support::*;

#[test]
fn a_config_file_as_windows_saves_it_gives_options_and_flags_win() {
    let home = Home::new();
    home.write("cat.jpg", std::fs::read(sample("cat")).unwrap());
    home.write("j.toml", "\u{feff}source = 'cat.jpg'\r\njson = true\r\nname = 'shop'\r\n[models]\r\nthreads = 1\r\n");
    assert_eq!(events(&home.jhalak(&["run", "--config", "j.toml"]))[0]["device"], "shop");
    assert_eq!(events(&home.jhalak(&["run", "--config", "j.toml", "--name", "door"]))[0]["device"], "door");
    home.write("j.toml", "json = true\nnmae = 'shop'\n");
    assert_refused(&home.jhalak(&["run", "--config", "j.toml"]), &["j.toml", "line 2", "nmae"]);
}

#[test]
fn each_mistake_in_a_config_file_names_its_line() {
    let home = Home::new();
    for (text, cause) in [
        ("baud = 'fast'", "--baud"),
        ("json = 1", "true or false"),
        ("threads = 1", "under [models]"),
        ("watch = [[0, 0, 640, 480]]", "from 0 to 1"),
        ("rotate = [90, 180]", "one value"),
        ("name = 'twice'", "duplicate"),
        ("[mqtt]", "text or a number"),
        ("serial = /dev/ttyS0", "quoted"),
    ] {
        home.write("j.toml", format!("name = 'door'\n\n{text}\n"));
        assert_refused(&home.jhalak(&["run", "--config", "j.toml"]), &["j.toml", "line 3", cause]);
    }
}

#[test]
fn the_example_config_holds_every_flag_and_each_of_its_lines_is_accepted() {
    let (home, example) = (Home::new(), std::fs::read_to_string(repository("cross/package/jhalak.toml")).unwrap());
    let settings: Vec<_> =
        example.lines().map(|line| line.trim_start_matches('#')).filter(|line| !line.starts_with(' ')).collect();
    let help = home.jhalak(&["run", "-h"]);
    let flags = stdout(&help).lines().filter_map(|line| line.trim_start().strip_prefix("--")?.split(' ').next());
    for key in flags.filter(|&flag| flag != "config").map(|flag| if flag == "models" { "folder" } else { flag }) {
        assert!(settings.iter().any(|line| line.starts_with(&format!("{key} = "))), "{key}");
    }
    // All at once they contradict each other, which is noticed only after each line has been accepted.
    home.write("j.toml", settings.join("\n"));
    let output = home.jhalak(&["run", "--config", "j.toml"]);
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("error: wrong options"), "{output:?}");
}

#[test]
fn doctor_passes_a_sound_setup_and_gives_the_fix_for_each_problem() {
    let (home, broker) = (Home::new(), Mosquitto::start(""));
    let sound = home.jhalak(&["doctor", &sample("cat"), "--mqtt", &broker.url()]);
    for part in ["pictures", "scalar", "detector.safetensors", "MB free", "accepts us", "gpu"] {
        assert!(stdout(&sound).contains(part), "{part}: {}", stdout(&sound));
    }
    let dead = format!("mqtt://127.0.0.1:{}", free_port());
    let flags =
        ["doctor", "/dev/video987", "--serial", "/dev/ttyAbsent", "--mqtt", &dead, "--state-dir", "/dev/null/x"];
    let output = home.bare(&flags).output().unwrap();
    let problems: Vec<_> =
        str::from_utf8(&output.stdout).unwrap().lines().filter(|line| line.starts_with("PROBLEM")).collect();
    assert_each_contains(
        &problems,
        &["plug one in", "plug it in", "jhalak models pull", "--state-dir", "that it is running"],
    );
    assert_eq!(output.status.code(), Some(1));
}
