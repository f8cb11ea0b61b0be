#!/bin/sh
# Builds the fuzzer and runs each target in turn: run.sh SOURCE FOLDER SECONDS TARGET...
# FOLDER keeps the build, each target's corpus for the next run, and the inputs that did harm.
set -eu
source=$1 folder=$2 seconds=$3
shift 3
command -v clang >/dev/null || { echo "fuzzing needs clang and libFuzzer" >&2; exit 1; }

mkdir -p "$folder/build" "$folder/found"
cd "$folder/build"
[ -f Makefile ] || "$source/configure" -q CC=clang \
	CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'
make -s tests/fuzz/fuzzer
cd "$folder"
python3 -B "$source/tests/fuzz/seeds.py" .

status=0
for target; do
	mkdir -p "corpus/$target"
	if KPROF_FUZZ_TARGET=$target build/tests/fuzz/fuzzer -max_total_time="$seconds" -timeout=20 \
		-entropic=0 -close_fd_mask=3 -artifact_prefix="found/$target-" "corpus/$target" "seeds/$target" \
		2>"$target.log"; then
		echo "$target: $(tail -n 1 "$target.log")"
	else
		echo "$target: FAILED: see $folder/$target.log"
		status=1
	fi
done
exit $status
