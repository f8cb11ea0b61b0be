#!/bin/sh
# Runs a cmocka program, perhaps behind an emulator, and prints its results as TAP.
output=$(CMOCKA_MESSAGE_OUTPUT=TAP "$@")
status=$?
# cmocka before 1.1.6 calls a skipped test "not ok".
printf '%s\n' "$output" | sed 's/^not \(ok [0-9]* # SKIP\)/\1/'
exit $status
