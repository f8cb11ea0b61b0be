#!/bin/sh
# Runs all tests on an instrumented build, and reports line coverage: coverage.sh SOURCE REPORT
set -eu
source=$1 report=$2
command -v gcovr >/dev/null || { echo "coverage needs gcovr" >&2; exit 1; }

# Some tests run as another user, who must be able to write the counts too.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"
"$source/configure" -q CFLAGS='-O1 -g --coverage -fprofile-update=atomic'
make -s -j"$(nproc)" check TESTS=
find . -name '*.gcno' | sed 's/gcno$/gcda/' | xargs touch
find . -name '*.gcda' -exec chmod 666 {} +

status=0
make -s -j"$(nproc)" check || status=$?
find . -name '*.gcda' -empty -delete
mkdir -p "$report"
gcovr --root "$source" --exclude "$source/tests/" --html-details "$report/index.html" \
	--txt "$report/lines.txt" --print-summary .
echo "By file: $report/lines.txt and $report/index.html"
exit $status
