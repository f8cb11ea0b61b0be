#!/bin/sh
# Stands in for a test that needs a missing tool: skip.sh TOOL TEST
echo "1..0 # SKIP $1 was not found by configure"
