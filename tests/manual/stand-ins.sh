#!/bin/bash
# Makes the files that the `sh` blocks of the page $PAGE take from their reader. Those blocks then run in this same shell.
set -euo pipefail
example=$FIXTURES/example/profiles

clang() { clang-22 "$@"; }
clang++() { clang++-22 "$@"; }
llvm-strip() { llvm-strip-22 "$@"; }
# Virtual machines have no branch records, so `perf record -b` samples a clock instead.
perf() { command perf "${@/#-b/--event=cpu-clock}"; }

write_program() {
    mkdir -p "$(dirname "$1")"
    cat >"$1" <<'END'
#include <stdlib.h>
int main(void) {
  volatile long *volatile sum = (long *)calloc(1, sizeof(long));
  for (long step = 0; step < 20000000; step++)
    *sum += step % 7;
  free((void *)sum);
}
END
}

case $PAGE in
README.md)
    write_program app.c
    mkdir build
    clang -fprofile-instr-generate -fcoverage-mapping app.c -o build/app
    LLVM_PROFILE_FILE=profiles/1.profraw build/app
    ;;
pgo.md)
    write_program app.c
    profweld merge "$example" -o training.profdata
    cp "$FIXTURES/sample/monday.txt" production.afdo
    ;;
autofdo.md | correlation.md)
    write_program app.c
    mkdir hosts
    ;;
memprof.md)
    write_program server.cpp
    ;;
coverage.md)
    write_program src/main.cpp
    mkdir build
    printf 'SF:src/main.cpp\nDA:2,1\nend_of_record\n' >main.info
    git init --quiet --initial-branch=main
    git -c user.name=Reader -c user.email=reader@example.com commit --quiet --allow-empty --message=Start
    ;;
command-line.md)
    cp -r "$example" shards
    ;;
differences.md)
    cp -r "$example" profiles
    ;;
editing.md)
    cp -r "$example" browse
    cp -r "$example" video
    cp "$example/up-to-100.profraw" run1.profraw
    cp "$example/up-to-10.profraw" run2.profraw
    cp "$example/up-to-2.profraw" startup.profraw
    cp "$FIXTURES/explain/old.samples" fleet.afdo
    install -D "$FIXTURES/explain/old-probes.so" out/app
    printf ':ir\nlib/util.c;hash\n7\n1\n10\n' | profweld merge - -o old.profdata
    ;;
fleet.md)
    tar --zstd -cf day1.tar.zst -C "$example" .
    cp day1.tar.zst day2.tar.zst
    ;;
inspecting.md)
    profweld merge "$FIXTURES/explain/old.profraw" -o old.profdata
    profweld merge "$FIXTURES/explain/new.profraw" -o new.profdata
    cp old.profdata checked-in.profdata
    cp old.profdata fresh.profdata
    cp "$FIXTURES/instr/temporal/expected.profdata" app.profdata
    cp "$FIXTURES/inspect/old.afdo" app.afdo
    ;;
service.md)
    mkdir spool
    echo junk >spool/torn.profraw
    profweld collect spool --state state -o app.profdata --settle 0
    ;;
esac
