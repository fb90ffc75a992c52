//! The GPU path without a GPU: the real tract-cuda, over a driver that computes nothing.

use std::process::{Command, Output};

use crate::support::*;

const LIBRARIES: [&str; 7] = ["cuda.so.1", "cuda.so", "cudart.so", "nvrtc.so", "cublas.so", "cublasLt.so", "cudnn.so"];
const HEADERS: [&str; 3] = ["cuda_fp16.h", "math_constants.h", "cuda/std/cstdint"];

fn with_hollow_cuda() -> Home {
    let (home, source) = (Home::new(), repository("tests/fixtures/hollow_cuda.c"));
    assert!(
        Command::new("cc")
            .args(["-shared", "-fPIC", &source, "-o"])
            .arg(home.path("hollow.so"))
            .status()
            .unwrap()
            .success()
    );
    LIBRARIES
        .iter()
        .for_each(|name| std::os::unix::fs::symlink("hollow.so", home.path(&format!("lib{name}"))).unwrap());
    std::fs::create_dir_all(home.path("include/cuda/std")).unwrap();
    HEADERS.iter().for_each(|name| home.write(&format!("include/{name}"), ""));
    home
}

fn on_it(home: &Home, args: &[&str], variables: &[(&str, &str)]) -> Output {
    let mut command = home.bare(args);
    command.env("LD_LIBRARY_PATH", home.path("")).env("CUDA_HOME", home.path("")).env_remove("XDG_CACHE_HOME");
    command.envs(variables.iter().copied()).output().unwrap()
}

#[test]
fn every_architecture_runs_with_only_operators_that_tract_cuda_has_and_keeps_its_caches_there() {
    let home = with_hollow_cuda();
    let output = on_it(
        &home,
        &["bench", "--device", "cuda", "--check", "--json", "--runs", "1"],
        &[("HOLLOW_CUDA_DOWNLOADS", "log")],
    );
    let log = String::from_utf8_lossy(&output.stderr);
    let report = json_lines(&output.stdout).pop().expect(&log);
    let stages = report["stages"].as_array().unwrap();
    assert!(stages.len() == 6 && stages.iter().all(|stage| stage["fallbacks"] == serde_json::json!([])), "{report}");
    // Nothing was computed, and the check must notice.
    assert!(
        output.status.code() == Some(1) && stages.iter().all(|stage| stage["error"].as_f64().unwrap() > 0.5),
        "{report}"
    );

    // The translator's cache of 4 hypotheses after 11 steps, and SmolVLM2's after 90 tokens.
    let downloads = String::from_utf8(home.read("log")).unwrap();
    let was_downloaded = |floats: usize| downloads.lines().any(|bytes| bytes == (4 * floats).to_string());
    assert_eq!([4 * 11 * 384, 90 * 192, 49_280].map(was_downloaded), [false, false, true]);
}

#[test]
fn an_unusable_gpu_is_explained_and_auto_falls_back_to_the_cpu() {
    let expected = Home::new().jhalak(&["translate", "a dog", "--device", "cpu"]);
    for (missing, major, cause) in [
        ("libcudnn.so", "8", "cudnn"),
        ("include/cuda_fp16.h", "8", "cuda-cudart-dev"),
        ("include/cuda/std/cstdint", "8", "cuda-cccl"),
        ("", "7", "compute capability 7.0"),
        ("", "8", "disagrees with the CPU"),
    ] {
        let home = with_hollow_cuda();
        std::fs::remove_file(home.path(missing)).ok();
        let [auto, cuda] = ["auto", "cuda"]
            .map(|device| on_it(&home, &["translate", "a dog", "--device", device], &[("HOLLOW_CUDA_MAJOR", major)]));
        assert_eq!(stdout(&auto), stdout(&expected));
        let [auto_log, cuda_log] = [&auto, &cuda].map(|output| String::from_utf8_lossy(&output.stderr).into_owned());
        assert!(
            auto_log.contains(cause) && ![&auto_log, &cuda_log].iter().any(|log| log.contains("panicked")),
            "{auto_log}"
        );
        assert!(
            cause.contains("disagrees") || (cuda.status.code() == Some(1) && cuda_log.contains(cause)),
            "{cuda_log}"
        );
    }
}

#[test]
fn a_failed_captioner_is_a_warning_beside_the_objects_and_never_a_caption() {
    // On this GPU the captioner has nothing to say, while an ONNX detector runs on the CPU.
    let (photo, detector) = (sample("cat"), repository("tests/fixtures/yolo_style.onnx"));
    let output =
        on_it(&with_hollow_cuda(), &["run", &photo, "--json", "--device", "cuda", "--detector", &detector], &[]);
    let events = events(&output);
    assert!(
        events.iter().all(|event| event["type"] == "objects" && event["objects"][0]["label"] == "dog"),
        "{events:?}"
    );
    assert_eq!(events[1]["warnings"][0], "no caption: the captioner said nothing");
}
