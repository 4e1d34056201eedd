//! Files made to exhaust their reader, read with 256 MiB of memory.

use std::{fs, path::Path, process::Command};

use crate::support::{BINARY, Outcome};

fn read_capped(path: &Path) -> Outcome {
    let script = r#"ulimit -d 262144 && exec "$0" get --from "$1""#;
    Command::new("/bin/sh").args(["-c", script, BINARY]).arg(path).env_clear().output().unwrap().into()
}

/// One keyframe that says it expands to `claimed` bytes, and does expand to a gigabyte.
fn recording(claimed: u32) -> Vec<u8> {
    let packed = zstd::encode_all(&vec![b'x'; 1 << 20][..], 1).unwrap().repeat(1024);
    let sizes = [packed.len() as u32, claimed].map(u32::to_be_bytes).concat();
    [&b"rollscope recording 1\nK"[..], &1_772_445_600_000i64.to_be_bytes(), &sizes, &packed].concat()
}

#[test]
fn bombs_and_oversized_files_are_refused_under_a_memory_cap() {
    read_capped("assets/sample-hub.yaml".as_ref()).ok();
    read_capped("/dev/zero".as_ref()).refused("/dev/zero");

    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(600 << 20).unwrap();
    read_capped(file.path()).refused("is over 512 MiB");

    let levels: String =
        (1..12).map(|n| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(","))).collect();
    let deep = format!("{}{}", "[".repeat(1_000_000), "]".repeat(1_000_000));
    for (bytes, words) in [
        (format!("l0: &l0 [x]\n{levels}").into_bytes(), "expand too far"),
        (
            format!("a: &a {}\nb: [{}]\n", "x".repeat(1 << 20), vec!["*a"; 5000].join(",")).into_bytes(),
            "expand too far",
        ),
        (format!("a: {deep}").into_bytes(), "deep"),
        (deep.into_bytes(), "no whole Kubernetes objects"),
        (recording(1 << 30), "expands far more"),
        (recording(32 << 20), "is cut short or damaged"),
    ] {
        fs::write(file.path(), bytes).unwrap();
        read_capped(file.path()).refused(words);
    }
}
