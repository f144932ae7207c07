//! Raw heap profiles find their programs by build id, as lightweight profiles do.

use object::Object;

use crate::common::Scratch;

/// Copies a program to where the debug file directory `symbols` holds it.
fn store(folder: &Scratch, program: &str) {
    let bytes = folder.read(program);
    let id = hex::encode(object::File::parse(&bytes[..]).unwrap().build_id().unwrap().unwrap());
    folder.write(&format!("symbols/.build-id/{}/{}.debug", &id[..2], &id[2..]), &bytes);
}

fn merged(folder: &Scratch, arguments: &str) -> Vec<u8> {
    folder.profweld(&format!("merge {arguments}")).assert().success().get_output().stdout.clone()
}

#[test]
fn each_profile_finds_its_program_and_a_collector_waits_for_one_that_is_missing() {
    let folder = Scratch::new().with_copy_of("memprof");
    let inputs = ["run1.memprofraw", "histogram.memprofraw", "run2.memprofraw"];
    let expected = merged(
        &folder,
        &format!("{} --profiled-binary=orchard.debug --profiled-binary=histogram.debug", inputs.join(" ")),
    );
    let search = format!("{} --debug-file-directory=symbols", inputs.join(" "));
    store(&folder, "orchard.debug");
    assert!(folder.failure(&format!("merge {search} -o out")).contains("needs the program with build id"));

    folder.write("spool/run", folder.read("histogram.memprofraw"));
    let collect = "collect spool --state=state --settle=0 -o out --debug-file-directory=symbols";
    folder.profweld(collect).assert().success();
    assert!(folder.path("spool/run").exists());

    store(&folder, "histogram.debug");
    assert_eq!(merged(&folder, &search), expected);
    folder.profweld(collect).assert().success();
    assert_eq!(folder.read("out"), merged(&folder, "histogram.memprofraw --profiled-binary=histogram.debug"));
}

#[test]
#[ignore = "needs LLVM"]
fn only_the_libraries_that_were_built_for_heap_profiling_give_frames() {
    let folder = Scratch::new();
    folder.write("profiled.cpp", "char *make() { return new char[9]; }\n");
    folder.write("plain.cpp", "char *make();\nchar *relay() { return make(); }\n");
    folder.write("main.cpp", "char *relay();\nchar *volatile kept;\nint main() { kept = relay(); }\n");
    let build = |rest: &str| folder.run("clang++-22", &format!("-g -fno-omit-frame-pointer -Wl,--build-id {rest}"));
    build("-fmemory-profile -shared -fPIC profiled.cpp -o profiled.so");
    build("-shared -fPIC plain.cpp -o plain.so");
    build("-fmemory-profile main.cpp ./plain.so ./profiled.so -o program");
    let mut program = std::process::Command::new(folder.path("program"));
    folder.write(
        "raw",
        program.current_dir(folder.root()).env("MEMPROF_OPTIONS", "log_path=stdout").output().unwrap().stdout,
    );
    for file in ["program", "profiled.so", "plain.so"] {
        folder.run("llvm-objcopy-22", &format!("--only-keep-debug {file} {file}.debug"));
        store(&folder, &format!("{file}.debug"));
    }
    let found = merged(&folder, "raw --debug-file-directory=symbols");
    assert_eq!(found, merged(&folder, "raw --profiled-binary=program --profiled-binary=profiled.so"));
    assert_ne!(found, merged(&folder, "raw --profiled-binary=program"));
}
